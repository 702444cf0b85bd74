// A thread's place at a pool, and how the thread finds it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/pool/layout.hpp"
#include "runtime/pool/supply.hpp"

namespace mpnd {

class Pool;
class Seat;

/// A cache beside all else that a get or a put reads. It starts as an mpnd_lane does.
struct alignas(kCacheLine) Lane {
  static Lane& of(mpnd_lane* lane) noexcept {
    static_assert(offsetof(Lane, view) == offsetof(mpnd_lane, view) &&
                  offsetof(Lane, cache.gate_) == offsetof(mpnd_lane, gate) &&
                  offsetof(Lane, cache.count_) == offsetof(mpnd_lane, count) &&
                  offsetof(Lane, cache.slots_) == offsetof(mpnd_lane, slots));
    return *reinterpret_cast<Lane*>(lane);
  }

  /// The handle of the pool, while the fast paths may serve it. Otherwise its complement, which
  /// matches no handle that is looked for in the same entry of the recent lanes.
  std::atomic<uintptr_t> key{0};
  mpnd_lane_view view{};  ///< Its extent may lag behind the pool's.
  Cache cache{Home{}};
  Pool* pool = nullptr;
  Seat* seat = nullptr;
};

/// A lane for each home. The pool and the thread both hold it, and the last to let go frees it.
/// So neither a thread's exit nor a pool's destruction takes a lock or touches the other.
class Seat {
 public:
  enum Holder : unsigned { kPool = 1, kThread = 2 };

  Seat(uintptr_t pool, size_t homes);

  [[nodiscard]] uintptr_t pool() const noexcept { return pool_; }
  [[nodiscard]] Lane& lane(Home home) noexcept { return lanes_[size_t(home)]; }
  [[nodiscard]] Caches caches() const noexcept { return caches_; }

  /// Takes over the seat, and what it has cached, if its thread has ended.
  [[nodiscard]] bool adopt() noexcept;
  void release(Holder holder) noexcept;

  Seat* next = nullptr;    ///< In the list of all of a pool's seats.
  uint64_t slow_gets = 0;  ///< Those that the fast path did not serve. `millpond stat` reads it.

 private:
  uintptr_t pool_;
  std::atomic<unsigned> holders_{kPool | kThread};
  std::vector<Lane> lanes_;
  std::vector<Cache*> caches_;
};

/// The calling thread's current lane of a pool, which becomes its recent one. Null if it has none.
Lane* current_lane(uintptr_t pool) noexcept;

/// Makes room for the lane of a pool whose handle's low bits are `slot`. Raises if it cannot.
void reserve_lane(size_t slot);

/// Makes `lane` current, after reserve_lane(). The thread lets go of its seat when it ends.
void install_lane(Lane& lane) noexcept;

/// The calling thread's current lanes, of pools live and destroyed, with nulls between.
std::span<Lane* const> current_lanes() noexcept;

}  // namespace mpnd
