// The doorbell records through which the two ends of a ring get each other's attention.
//
// The busy side never fences: it publishes, then looks at a flag. So the idle side, which raises
// the flag and then looks at the ring, can be missed until it has run a heavy_fence() in between.
#pragma once

#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd::shm {

/// Asks the other end to speak up when it next publishes.
class Attention {
 public:
  void ask() noexcept { asked_.store(1, std::memory_order_relaxed); }
  void withdraw() noexcept { asked_.store(0, std::memory_order_relaxed); }

  /// For the asker: whether the other end has taken the request.
  [[nodiscard]] bool taken() const noexcept { return asked_.load(std::memory_order_relaxed) == 0; }

  /// For the other end, just after it has published: whether it must speak up now.
  [[nodiscard]] bool take() noexcept {
    light_fence();
    if (asked_.load(std::memory_order_relaxed) == 0) [[likely]] {
      return false;
    }
    asked_.store(0, std::memory_order_relaxed);
    return true;
  }

 private:
  Atomic<uint32_t> asked_{0};
};

/// One for each endpoint. Every peer may write to it.
class Bell {
 public:
  /// For a writer that has taken a parked ring's request. Returns whether the reader is asleep.
  [[nodiscard]] bool ring() noexcept {
    // Release: pairs with the acquire in answer(), and makes the frame and the taking visible.
    rung_.exchange(1, std::memory_order_release);
    full_fence();  // Pairs with the one in doze(): either we see it asleep, or it sees the bell.
    return asleep_.load(std::memory_order_relaxed) != 0;
  }

  /// For the reader: whether some parked ring needs a look.
  [[nodiscard]] bool answer() noexcept {
    return rung_.load(std::memory_order_relaxed) != 0 &&
           rung_.exchange(0, std::memory_order_acquire) != 0;
  }

  void doze() noexcept {
    asleep_.store(1, std::memory_order_relaxed);
    full_fence();
  }
  void wake() noexcept { asleep_.store(0, std::memory_order_relaxed); }

 private:
  Atomic<uint32_t> rung_{0};
  Atomic<uint32_t> asleep_{0};
};

/// One for each ring, in its writer's memory.
struct RingState {
  Atomic<uint32_t> consumed{0};
  Attention parked;             ///< The reader has stopped polling the ring.
  Attention full;               ///< The writer is asleep, and waits for room.
  Atomic<uint32_t> closed{0};   ///< The writer no longer vouches for memory that it described.
  Atomic<uint64_t> claimed{0};  ///< The last of the writer's tickets that either end has won.
};

}  // namespace mpnd::shm
