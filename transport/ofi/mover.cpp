#include "transport/ofi/mover.hpp"

namespace mpnd::ofi {

Mover::Mover(fi_info& info, fid_fabric& fabric, const Domain& shared, size_t operations) {
  // If its endpoint closes while a read's answer is arriving, this provider frees that read twice,
  // which ruins the domain.
  if (is_net_provider(info)) {
    waker_ = shared.queue.wake_for_all_domains();
    own_.emplace(info, fabric, operations, Waiting::kNever);
  }
  endpoint_ = (own_ ? *own_ : shared).open_endpoint(info);
}

fi_addr_t Mover::index_of(uint64_t token, const Entry& entry) {
  if (!own_) return entry.index();
  std::shared_ptr<Entry>& own = entries_[token];
  if (!own) own = own_->entry_for(entry.address());
  return own->index();
}

}  // namespace mpnd::ofi
