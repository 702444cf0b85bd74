// The endpoint for our own reads and writes. It is not the one for packets, because the only way to
// stop a read from landing in memory that we have given back is to close its endpoint.
#pragma once

#include <optional>
#include <unordered_map>

#include "transport/ofi/domain.hpp"

namespace mpnd::ofi {

class Mover {
 public:
  Mover(fi_info& info, fid_fabric& fabric, const Domain& shared, size_t operations);

  [[nodiscard]] fid_ep* endpoint() const noexcept { return endpoint_.get(); }

  /// What its calls take for the channel with that token, which has `entry` in the shared domain.
  fi_addr_t index_of(uint64_t token, const Entry& entry);
  /// No transfer of that channel's may be under way.
  void forget(uint64_t token) noexcept { entries_.erase(token); }

  /// Adds the completions that the shared domain's queue does not get.
  void read(std::vector<Completion>& done) noexcept {
    if (own_) own_->queue.read(done);
  }

 private:
  Owned<fid_eq> waker_;
  std::optional<Domain> own_;
  std::unordered_map<uint64_t, std::shared_ptr<Entry>> entries_;  ///< In its own domain.
  Owned<fid_ep> endpoint_;
};

}  // namespace mpnd::ofi
