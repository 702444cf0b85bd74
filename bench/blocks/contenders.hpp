// Each block three ways: as shipped, under a mutex, and made from tbb::concurrent_queue.
//
// A contender has `Thing begin(mark)` and `uint64_t end(thing)`. Each mark that goes into a begin()
// comes out of one end(), which is how the work is checked.
#pragma once

#include <tbb/concurrent_queue.h>

#include <array>
#include <bit>
#include <cstring>
#include <millpond/buffer_ring.hpp>
#include <millpond/doorbell.hpp>
#include <millpond/event_queue.hpp>
#include <millpond/receive_queue.hpp>
#include <mutex>
#include <thread>
#include <vector>

namespace blocks {

using millpond::check;

inline constexpr uint32_t kSlots = 256;

struct LockFree {
  static constexpr bool kSingleOwner = false;
  auto operator()(auto&& call) { return call(); }
};

/// The block's single-owner form, which has no atomics, with a mutex around each call.
struct Locked {
  static constexpr bool kSingleOwner = true;
  auto operator()(auto&& call) {
    const std::scoped_lock lock(mutex);
    return call();
  }
  alignas(64) std::mutex mutex;
};

struct Alone : LockFree {
  static constexpr bool kSingleOwner = true;
};

template <class T>
T pop(tbb::concurrent_queue<T>& queue) {
  T value{};
  while (!queue.try_pop(value)) std::this_thread::yield();
  return value;
}

/// What TBB offers in place of a bitmap.
struct FreeIndices : tbb::concurrent_queue<uint32_t> {
  FreeIndices() {
    for (uint32_t index = 0; index < kSlots; ++index) push(index);
  }
};

struct Buffer {
  uint64_t* payload;
  uint32_t index;
};

template <class Guard>
struct Ring {
  Guard guard;
  millpond::BufferRing ring{kSlots, 64, {.single_owner = Guard::kSingleOwner}};

  Buffer begin(uint64_t mark) {
    mpnd_ring_entry entry;
    check(guard([&] { return mpnd_ring_claim(ring.handle(), &entry); }));
    *static_cast<uint64_t*>(entry.payload) = mark;
    return {static_cast<uint64_t*>(entry.payload), entry.index};
  }
  uint64_t end(Buffer buffer) {
    const uint64_t mark = *buffer.payload;
    check(guard([&] { return mpnd_ring_release(ring.handle(), buffer.index); }));
    return mark;
  }
};

/// Also stands in for doorbell pages, with records that it zeroes.
template <size_t Bytes, bool Zeroed>
struct TbbBuffers {
  FreeIndices free;
  alignas(64) std::array<std::array<uint64_t, Bytes / 8>, kSlots> buffers{};

  Buffer begin(uint64_t mark) {
    const uint32_t index = pop(free);
    if (Zeroed) buffers[index] = {};
    buffers[index][0] = mark;
    return {buffers[index].data(), index};
  }
  uint64_t end(Buffer buffer) {
    const uint64_t mark = *buffer.payload;
    free.push(buffer.index);
    return mark;
  }
};

struct Doorbells {
  millpond::Doorbells<uint64_t> doorbells;

  uint64_t* begin(uint64_t mark) {
    void* record = nullptr;
    check(mpnd_doorbell_alloc(doorbells.handle(), &record));
    *static_cast<uint64_t*>(record) += mark;
    return static_cast<uint64_t*>(record);
  }
  uint64_t end(uint64_t* record) {
    const uint64_t mark = *record;
    check(mpnd_doorbell_free(doorbells.handle(), record));
    return mark;
  }
};

/// The same, behind nearly as many full pages as the default allows.
struct CrowdedDoorbells : Doorbells {
  CrowdedDoorbells() {
    for (uint32_t count = 0; count < 1000 * kSlots; ++count) begin(0);
  }
};

/// Doorbell pages have no single-owner form, so this is the least that one could be: a single page
/// and its bitmap, inlined, with no look-up and no checks.
struct LockedDoorbells {
  Locked guard;
  std::array<uint64_t, kSlots / 64> held{};
  alignas(64) std::array<std::array<uint64_t, 2>, kSlots> records{};

  uint64_t* begin(uint64_t mark) {
    const size_t index = guard([&] {
      size_t word = 0;
      while (~held.at(word) == 0) ++word;
      const size_t found = word * 64 + std::countr_one(held[word]);
      held[word] |= held[word] + 1;
      return found;
    });
    records[index] = {mark, 0};
    return records[index].data();
  }
  uint64_t end(const uint64_t* record) {
    const uint64_t mark = *record;
    const size_t index = (record - records[0].data()) / 2;
    guard([&] { held[index / 64] &= ~(uint64_t{1} << index % 64); });
    return mark;
  }
};

struct Nothing {};

template <class Guard>
struct Receives {
  Guard guard;
  millpond::ReceiveQueue queue{kSlots, {.single_owner = Guard::kSingleOwner}};

  Nothing begin(uint64_t mark) {
    const mpnd_segment segment{.length = mark};
    const mpnd_receive_entry entry{.segments = &segment, .segment_count = 1};
    check(guard([&] { return mpnd_receive_queue_post(queue.handle(), &entry, 1, nullptr); }));
    return {};
  }
  uint64_t end(Nothing) {
    mpnd_receive_entry entry;
    check(guard([&] { return mpnd_receive_queue_take(queue.handle(), &entry); }));
    const uint64_t mark = entry.segments->length;
    check(guard([&] { return mpnd_receive_queue_complete(queue.handle(), entry.slot, nullptr); }));
    return mark;
  }
};

struct TbbReceives {
  FreeIndices free;
  tbb::concurrent_queue<uint32_t> posted;
  std::array<mpnd_segment, kSlots> segments{};

  Nothing begin(uint64_t mark) {
    const uint32_t slot = pop(free);
    segments[slot] = {.length = mark};
    posted.push(slot);
    return {};
  }
  uint64_t end(Nothing) {
    const uint32_t slot = pop(posted);
    const uint64_t mark = segments[slot].length;
    free.push(slot);
    return mark;
  }
};

template <class Guard>
struct Events {
  Guard guard;
  millpond::EventQueue queue{{.single_owner = Guard::kSingleOwner}};

  Nothing begin(uint64_t mark) {
    const mpnd_event event{.tag = mark};
    check(guard([&] { return mpnd_queue_post(queue.handle(), &event); }));
    return {};
  }
  uint64_t end(Nothing) {
    mpnd_event event;
    mpnd_status status = MPND_OK;
    while ((status = guard([&] { return mpnd_queue_take(queue.handle(), &event); })) ==
           MPND_ERR_EMPTY) {
      std::this_thread::yield();
    }
    check(status);
    return event.tag;
  }
};

/// A plain ring behind a call: a fixed array, with no handle, growth or reservations.
struct PlainEvents {
  std::array<mpnd_event, kSlots> events{};
  uint64_t head = 0;
  uint64_t tail = 0;

  [[gnu::noinline]] mpnd_status post(const mpnd_event& event) {
    if (tail - head == kSlots) return MPND_ERR_RETRY;
    events[tail++ % kSlots] = event;
    return MPND_OK;
  }
  [[gnu::noinline]] mpnd_status take(mpnd_event& event) {
    if (head == tail) return MPND_ERR_EMPTY;
    event = events[head++ % kSlots];
    return MPND_OK;
  }

  Nothing begin(uint64_t mark) {
    check(post({.tag = mark}));
    return {};
  }
  uint64_t end(Nothing) {
    mpnd_event event;
    check(take(event));
    return event.tag;
  }
};

struct TbbEvents {
  tbb::concurrent_queue<mpnd_event> queue;

  Nothing begin(uint64_t mark) {
    queue.push({.tag = mark});
    return {};
  }
  uint64_t end(Nothing) { return pop(queue).tag; }
};

}  // namespace blocks
