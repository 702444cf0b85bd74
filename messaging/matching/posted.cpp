#include "messaging/matching/posted.hpp"

namespace mpnd {

inline Posted* PostedQueue::look_up(mpnd_peer peer, uint64_t tag) noexcept {
  Posted* oldest = nullptr;
  for (const MaskInUse& use : masks_) {
    auto* found = static_cast<Posted*>(index_.oldest(Pattern::matching(use.mask, peer, tag)));
    if (found != nullptr && (oldest == nullptr || found->sequence < oldest->sequence)) {
      oldest = found;
    }
  }
  return oldest;
}

Posted* PostedQueue::search(mpnd_peer peer, uint64_t tag) {
  if (Posted* indexed = look_up(peer, tag)) return indexed;
  int scanned = 0;
  for (Posted& receive : fresh_) {
    if (receive.pattern.matches(peer, tag)) return &receive;
    if (++scanned < kShortScan) continue;
    index_fresh();
    return look_up(peer, tag);
  }
  return nullptr;
}

[[gnu::noinline]] void PostedQueue::index_fresh() {
  for (Posted& receive : fresh_) {
    index_.reserve();
    const Mask mask = receive.pattern.mask();
    const auto use = std::ranges::find(masks_, mask, &MaskInUse::mask);
    ++(use != masks_.end() ? *use : masks_.emplace_back(MaskInUse{mask, 0})).receives;
    receive.unlink();
    receive.sequence = ++last_sequence_;
    index_.push(receive);
  }
}

void PostedQueue::remove_indexed(Posted& receive) noexcept {
  index_.remove(receive);
  const auto use = std::ranges::find(masks_, receive.pattern.mask(), &MaskInUse::mask);
  if (--use->receives == 0) masks_.erase(use);
}

std::vector<Posted*> PostedQueue::all() {
  std::vector<Posted*> receives;
  if (!masks_.empty()) {
    index_.for_each([&](Keyed& item) { receives.push_back(static_cast<Posted*>(&item)); });
  }
  std::ranges::sort(receives, {}, &Posted::sequence);
  for (Posted& receive : fresh_) receives.push_back(&receive);
  return receives;
}

}  // namespace mpnd
