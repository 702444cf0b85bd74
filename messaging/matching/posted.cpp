#include "messaging/matching/posted.hpp"

namespace mpnd {

Posted* PostedQueue::find(mpnd_peer peer, uint64_t tag) {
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

[[gnu::noinline, gnu::flatten]] void PostedQueue::index_fresh() {
  MaskInUse* use = nullptr;
  for (Posted& receive : fresh_) {
    index_.reserve();
    if (const Mask mask = receive.pattern.mask(); use == nullptr || use->mask != mask) {
      const auto found = std::ranges::find(masks_, mask, &MaskInUse::mask);
      use = found != masks_.end() ? &*found : &masks_.emplace_back(MaskInUse{mask, 0});
    }
    ++use->receives;
    receive.unlink();
    receive.indexed = true;
    receive.sequence = ++last_sequence_;
    index_.push(receive);
  }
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
