// The work that every allocator does, written once and compiled around each one's own calls.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <stdexcept>
#include <thread>

#include "bench/harness/harness.hpp"

namespace bench::pool {

inline constexpr size_t kObjectSize = 256;
inline constexpr size_t kLargestBurst = 4096;

/// An allocator's loops. One that it cannot run is empty.
struct Entrant {
  std::string name;
  Loop single;
  std::function<double(uint64_t count, size_t burst)> burst;
  Loop handoff;
};

void add_mallocs(const Run& run, std::vector<Entrant>& entrants);
void add_ucx(const Run& run, std::vector<Entrant>& entrants);
void add_dpdk(const Run& run, std::vector<Entrant>& entrants);
void memory(const Run& run);

inline void* checked(void* object) {
  if (object == nullptr) throw std::runtime_error("an allocator ran out");
  return object;
}

double single(auto allocator, uint64_t count) {
  const Stopwatch watch;
  while (count-- > 0) {
    void* object = allocator.get();
    *static_cast<uint64_t*>(object) = count;
    keep(object);
    allocator.put(object);
  }
  return watch.seconds();
}

double burst(auto allocator, uint64_t count, size_t size) {
  std::array<void*, kLargestBurst> all;
  const std::span objects = std::span(all).first(size);
  const Stopwatch watch;
  while (count-- > 0) {
    for (void*& object : objects) {
      object = allocator.get();
      *static_cast<uint64_t*>(object) = count;
    }
    keep(objects.data());
    for (void* object : objects) {
      if (*static_cast<uint64_t*>(object) != count) throw std::runtime_error("an object changed");
      allocator.put(object);
    }
  }
  return watch.seconds();
}

inline constexpr size_t kHandoffBatch = 256;

/// One thread gets and the other puts. The pointers cross in batches and the objects are left
/// untouched, so that what is timed is the allocator's own traffic.
template <class Allocator>
double handoff(Allocator shared, uint64_t count) {
  struct alignas(128) Batch {
    std::array<void*, kHandoffBatch> objects;
    std::atomic<bool> full{false};
  };
  std::array<Batch, 8> batches;
  const bool one_cpu = cpus()[0] == cpus()[1];
  return time_threads(2, [&](unsigned thread) {
    [[maybe_unused]] const typename Allocator::Thread registration;
    Allocator allocator = shared;
    const bool putting = thread == 1;
    for (uint64_t round = 0; round < count; ++round) {
      Batch& batch = batches[round % batches.size()];
      while (batch.full.load(std::memory_order_acquire) != putting) {
        if (one_cpu) std::this_thread::yield();
      }
      if (putting) {
        for (void* object : batch.objects) allocator.put(object);
      } else {
        for (void*& object : batch.objects) object = allocator.get();
      }
      batch.full.store(!putting, std::memory_order_release);
    }
  });
}

/// An allocator is a few words, with get() and put(). If it is thread-safe it has a type Thread,
/// of which each new thread makes one. `owner` lives as long as the loops.
template <class Allocator>
Entrant enter(std::string name, Allocator allocator, const std::shared_ptr<void>& owner = {}) {
  Entrant entrant{
      std::move(name), [allocator, owner](uint64_t count) { return single(allocator, count); },
      [allocator](uint64_t count, size_t size) { return burst(allocator, count, size); }};
  if constexpr (requires { typename Allocator::Thread; }) {
    entrant.handoff = [allocator](uint64_t count) { return handoff(allocator, count); };
  }
  return entrant;
}

}  // namespace bench::pool
