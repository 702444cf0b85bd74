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

/// Copies of what the fast paths need to know of a pool.
struct LaneView {
  Addresses addresses;
  Generations generations;
  size_t extent = 0;  ///< May lag behind the pool's.
  uint64_t state_bits = 0;
  uint64_t held_here = 0;
};

/// A cache beside all else that a get or a put reads, so that one pointer reaches it all.
struct alignas(kCacheLine) Lane {
  /// No handle has this value.
  static constexpr uintptr_t kNoPool = ~uintptr_t{0};

  /// The handle of the pool, while the fast paths may serve it.
  std::atomic<uintptr_t> key{kNoPool};
  LaneView view;
  Pool* pool = nullptr;
  Seat* seat = nullptr;
  Cache cache;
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

  Seat* next = nullptr;  ///< In the list of all of a pool's seats.

 private:
  uintptr_t pool_;
  std::atomic<unsigned> holders_{kPool | kThread};
  std::vector<Lane> lanes_;
  std::vector<Cache*> caches_;
};

/// The calling thread's current lane of each pool, indexed by the low bits of the pool's handle.
class ThreadLanes {
 public:
  /// Some lane, never null. Its key says whether it is that of `pool`.
  static Lane& guess(uintptr_t pool) noexcept { return *table_.lanes[pool & table_.mask]; }

  /// Null if the thread has no seat at `pool`.
  static Lane* find(uintptr_t pool) noexcept {
    Lane& lane = guess(pool);
    return lane.seat != nullptr && lane.seat->pool() == pool ? &lane : nullptr;
  }

  /// Makes room for `pool`, whose slot in the table of handles is `slot`. Raises if it cannot.
  static void reserve(size_t slot);
  /// Makes `lane` current for its pool, after reserve(). The thread lets its seat go when it ends.
  static void install(Lane& lane) noexcept;

  /// Calls `visit` with the handle of each pool, live or not, at which the thread has a seat.
  static void for_each_pool(auto&& visit) {
    for (size_t slot = 0; slot <= table_.mask; ++slot) {
      if (const Seat* seat = table_.lanes[slot]->seat) visit(seat->pool());
    }
  }

 private:
  struct Table {
    Lane** lanes;
    size_t mask;
  };

  static void leave_all(void* unused) noexcept;

  static Lane no_lane_;
  static Lane* no_lanes_[1];
  // Initial-exec: any other model makes a shared library call into the loader at each access.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Table table_{no_lanes_,
                                                                                       0};
};

}  // namespace mpnd
