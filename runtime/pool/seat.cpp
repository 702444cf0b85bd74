#include "runtime/pool/seat.hpp"

#include <pthread.h>

#include <utility>

#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

/// Its gate is shut and it has no objects, so it serves nobody even if a handle matches.
constinit mpnd_lane no_lane{.pool = ~uintptr_t{0}};
constexpr mpnd_lane* kNone = &no_lane;

/// Indexed by the low bits of a pool's handle. Its size is a power of two.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::span<Lane*> lanes;

Lane*& entry_of(uintptr_t pool) noexcept { return lanes[pool & (lanes.size() - 1)]; }

void make_recent(Lane& lane) noexcept {
  mpnd_recent_lanes_v1[lane.seat->pool() % MPND_RECENT_LANES] = reinterpret_cast<mpnd_lane*>(&lane);
}

void leave_all(void* /*unused*/) noexcept {
  std::ranges::fill(mpnd_recent_lanes_v1, kNone);
  for (const Lane* lane : lanes) {
    if (lane != nullptr) lane->seat->release(Seat::kThread);
  }
  delete[] std::exchange(lanes, {}).data();
}

}  // namespace

Seat::Seat(uintptr_t pool, size_t homes) : pool_(pool), lanes_(homes) {
  for (Lane& lane : lanes_) {
    lane.seat = this;
    caches_.push_back(std::construct_at(&lane.cache, Home(caches_.size())));
  }
}

bool Seat::adopt() noexcept {
  unsigned alone = kPool;
  return holders_ == alone && holders_.compare_exchange_strong(alone, kPool | kThread);
}

void Seat::release(Holder holder) noexcept {
  if (holder == kPool) {
    for (Lane& lane : lanes_) lane.key.store(~pool_, std::memory_order_relaxed);
  }
  if (holders_.fetch_sub(holder) == holder) delete this;
}

Lane* current_lane(uintptr_t pool) noexcept {
  Lane* lane = lanes.empty() ? nullptr : entry_of(pool);
  if (lane == nullptr || lane->seat->pool() != pool) return nullptr;
  make_recent(*lane);
  return lane;
}

void reserve_lane(size_t slot) {
  // A key's destructor runs after those of thread_local objects, which may still get and put.
  static const pthread_key_t at_exit = [] {
    pthread_key_t key{};
    errno = pthread_key_create(&key, leave_all);
    if (errno != 0) raise_errno("pthread_key_create");
    return key;
  }();
  if (slot < lanes.size()) return;
  if (pthread_setspecific(at_exit, &no_lane) != 0) throw std::bad_alloc();
  const size_t size = std::bit_ceil(slot + 1);
  const std::span old = std::exchange(lanes, {new Lane*[size](), size});
  std::ranges::copy(old, lanes.begin());
  delete[] old.data();
}

void install_lane(Lane& lane) noexcept {
  const Lane* former = std::exchange(entry_of(lane.seat->pool()), &lane);
  make_recent(lane);
  // Another seat in this entry is at a pool that has been destroyed.
  if (former != nullptr && former->seat != lane.seat) former->seat->release(Seat::kThread);
}

std::span<Lane* const> current_lanes() noexcept { return lanes; }

}  // namespace mpnd

using mpnd::kNone;
[[gnu::tls_model("initial-exec")]] __thread mpnd_lane* mpnd_recent_lanes_v1[MPND_RECENT_LANES] = {
    kNone, kNone, kNone, kNone, kNone, kNone, kNone, kNone,
    kNone, kNone, kNone, kNone, kNone, kNone, kNone, kNone};
