// The receives that wait for a message. They stay in a plain list for as long as messages match
// near its front; a miss moves them all to the index. So every indexed one is older than any other.
#pragma once

#include <algorithm>
#include <vector>

#include "messaging/matching/keyed_queues.hpp"

namespace mpnd {

struct Posted : Keyed {
  uint64_t sequence;  ///< Its turn among the indexed ones.
  bool indexed;
};

class PostedQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return fresh_.empty() && masks_.empty(); }

  void push(Posted& receive) noexcept {
    receive.indexed = false;
    fresh_.push_back(receive);
  }

  [[nodiscard]] bool has_index() const noexcept { return !masks_.empty(); }

  /// Removes the oldest receive for as long as `use(receive)`, which may reuse its hook, is true.
  /// Only while there is no index.
  template <class Use>
  [[gnu::always_inline]] void remove_while(Use&& use) noexcept {
    fresh_.pop_while(use);
  }

  /// The oldest indexed receive that matches, or null.
  [[gnu::always_inline]] Posted* look_up(mpnd_peer peer, uint64_t tag) noexcept {
    Posted* oldest = nullptr;
    for (const MaskInUse& use : masks_) {
      auto* found = static_cast<Posted*>(index_.oldest(Pattern::matching(use.mask, peer, tag)));
      if (found != nullptr && (oldest == nullptr || found->sequence < oldest->sequence)) {
        oldest = found;
      }
    }
    return oldest;
  }

  [[gnu::always_inline]] void remove_indexed(Posted& receive) noexcept {
    index_.remove(receive);
    auto use = masks_.begin();
    while (use->mask != receive.pattern.mask()) ++use;
    if (--use->receives == 0) masks_.erase(use);
  }

  /// The oldest receive that matches, or null.
  Posted* find(mpnd_peer peer, uint64_t tag);

  void remove(Posted& receive) noexcept {
    if (!receive.indexed) [[likely]] {
      return receive.unlink();
    }
    remove_indexed(receive);
  }

  /// Oldest first.
  std::vector<Posted*> all();

 private:
  struct MaskInUse {
    Mask mask;
    size_t receives;
  };

  void index_fresh();

  List<Posted> fresh_;
  std::vector<MaskInUse> masks_;
  KeyedQueues index_;
  uint64_t last_sequence_ = 0;
};

}  // namespace mpnd
