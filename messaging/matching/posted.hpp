// The receives that wait for a message. They stay in a plain list for as long as messages match
// near its front; a miss moves them all to the index. So every indexed one is older than any other.
#pragma once

#include <algorithm>
#include <vector>

#include "messaging/matching/keyed_queues.hpp"

namespace mpnd {

struct Posted : Keyed {
  uint64_t sequence;  ///< Its turn among the indexed ones. 0 until it is one of them.
};

class PostedQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return fresh_.empty() && masks_.empty(); }

  void push(Posted& receive) noexcept {
    receive.sequence = 0;
    fresh_.push_back(receive);
  }

  /// The oldest receive that matches, or null.
  [[gnu::always_inline]] Posted* find(mpnd_peer peer, uint64_t tag) {
    if (masks_.empty() && !fresh_.empty() && fresh_.front().pattern.matches(peer, tag)) [[likely]] {
      return &fresh_.front();
    }
    return search(peer, tag);
  }

  void remove(Posted& receive) noexcept {
    if (receive.sequence == 0) [[likely]] {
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

  Posted* search(mpnd_peer peer, uint64_t tag);
  Posted* look_up(mpnd_peer peer, uint64_t tag) noexcept;
  void index_fresh();
  void remove_indexed(Posted& receive) noexcept;

  List<Posted> fresh_;
  std::vector<MaskInUse> masks_;
  KeyedQueues index_;
  uint64_t last_sequence_ = 0;
};

}  // namespace mpnd
