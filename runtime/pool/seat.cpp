#include "runtime/pool/seat.hpp"

#include <pthread.h>

#include <utility>

#include "runtime/base/status.hpp"

namespace mpnd {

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
    for (Lane& lane : lanes_) lane.key.store(Lane::kNoPool, std::memory_order_relaxed);
  }
  if (holders_.fetch_sub(holder) == holder) delete this;
}

constinit Lane ThreadLanes::no_lane_{};
constinit Lane* ThreadLanes::no_lanes_[1] = {&no_lane_};

void ThreadLanes::reserve(size_t slot) {
  // A key's destructor runs after those of thread_local objects, which may still get and put.
  static const pthread_key_t at_exit = [] {
    pthread_key_t key{};
    if ((errno = pthread_key_create(&key, leave_all)) != 0) raise_errno("pthread_key_create");
    return key;
  }();
  const Table old = table_;
  if (old.lanes != no_lanes_ && slot <= old.mask) return;
  if (pthread_setspecific(at_exit, &no_lane_) != 0) throw std::bad_alloc();
  const size_t size = std::bit_ceil(slot + 1);
  table_ = {new Lane*[size], size - 1};
  std::fill_n(table_.lanes, size, &no_lane_);
  std::copy_n(old.lanes, old.mask + 1, table_.lanes);
  if (old.lanes != no_lanes_) delete[] old.lanes;
}

void ThreadLanes::install(Lane& lane) noexcept {
  Seat* former = std::exchange(table_.lanes[lane.seat->pool() & table_.mask], &lane)->seat;
  // Another seat in this slot is at a pool that has been destroyed.
  if (former != nullptr && former != lane.seat) former->release(Seat::kThread);
}

void ThreadLanes::leave_all(void* /*unused*/) noexcept {
  const Table old = std::exchange(table_, {no_lanes_, 0});
  for (const Lane* lane : std::span(old.lanes, old.mask + 1)) {
    if (lane->seat != nullptr) lane->seat->release(Seat::kThread);
  }
  if (old.lanes != no_lanes_) delete[] old.lanes;
}

}  // namespace mpnd
