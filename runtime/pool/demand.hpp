// Whether a pool is scarce, and whether anyone waits to hear that it no longer is.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// While a pool is scarce no cache opens, so every put reaches a depot and can see who waits. The
/// two marks share a word so that the first cannot be lifted while the second stands. Callers
/// fence.
class Demand {
 public:
  /// Counts the times that the pool became scarce and that a get failed, above the two marks.
  using State = uint64_t;

  [[nodiscard]] State state() const noexcept { return word_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_scarce() const noexcept { return (state() & kScarce) != 0; }
  [[nodiscard]] bool is_awaited() const noexcept { return (state() & kAwaited) != 0; }
  [[nodiscard]] uint32_t failures() const noexcept { return state() / kFailure; }

  /// Returns the state to pass to record_failure().
  State mark_scarce() noexcept {
    for (State seen = state();;) {
      if ((seen & kScarce) != 0) return seen;
      const State marked = (seen & ~kMarkings) | ((seen + kMarking) & kMarkings) | kScarce;
      if (replace(seen, marked)) {
        surplus_.store(0, std::memory_order_relaxed);
        return marked;
      }
    }
  }

  /// False if the pool has not been scarce all the time since `marked`.
  [[nodiscard]] bool record_failure(State marked) noexcept {
    for (State seen = state(); ((seen ^ marked) & (kMarkings | kScarce)) == 0;) {
      if (replace(seen, (seen | kAwaited) + kFailure)) return true;
    }
    return false;
  }

  /// True for one caller after each run of failures.
  [[nodiscard]] bool answer() noexcept {
    return (word_.fetch_and(~kAwaited, std::memory_order_relaxed) & kAwaited) != 0;
  }

  /// Counts objects into and out of the depots, roughly. The scarcity ends once `plenty` are in.
  void count(int64_t objects, int64_t plenty) noexcept {
    State seen = state();
    if ((seen & kScarce) == 0) return;
    const int64_t surplus =
        std::max<int64_t>(surplus_.load(std::memory_order_relaxed) + objects, 0);
    surplus_.store(surplus, std::memory_order_relaxed);
    if (surplus >= plenty && (seen & kAwaited) == 0) replace(seen, seen & ~kScarce);
  }

 private:
  static constexpr State kScarce = 1;
  static constexpr State kAwaited = 2;
  static constexpr State kMarking = 4;
  static constexpr State kFailure = State{1} << 32;
  static constexpr State kMarkings = kFailure - kMarking;

  bool replace(State& seen, State wanted) noexcept {
    return word_.compare_exchange_strong(seen, wanted, std::memory_order_relaxed);
  }

  Atomic<State> word_{0};
  Atomic<int64_t> surplus_{0};
};

}  // namespace mpnd
