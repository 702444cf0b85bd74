#include "runtime/pool/directory.hpp"

namespace mpnd {
namespace {

/// A copy of a pool's range, which can be read while that pool is being destroyed.
struct Range {
  std::atomic<mpnd_pool> pool;
  std::atomic<uintptr_t> start;
  std::atomic<size_t> bytes;

  /// The second load shows that the bounds were this pool's and not its successor's.
  [[nodiscard]] mpnd_pool pool_if_around(uintptr_t address) const noexcept {
    mpnd_pool seen = pool;
    return address - start < bytes && pool == seen ? seen : nullptr;
  }
};

constinit PoolTable pools;
MILLPOND_BEACON(kPoolsBeacon, pools);
constinit std::array<Range, Pool::kMostPools> ranges{};
constinit std::atomic<size_t> ranges_used{0};
/// For a hash of each huge page's address, the range in which it was last found.
constinit std::array<std::atomic<uint16_t>, 4093> hints{};

size_t slot_of(mpnd_pool handle) { return reinterpret_cast<uintptr_t>(handle) % Pool::kMostPools; }

}  // namespace

mpnd_pool add_pool(std::unique_ptr<Pool> pool) {
  const std::span<std::byte> bytes = pool->storage().range();
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  const PoolsLock lock;
  size_t live = 0;
  for (const Range& other : std::span(ranges.data(), ranges_used)) {
    if (other.pool == nullptr) continue;
    ++live;
    if (start < other.start + other.bytes && other.start < start + bytes.size()) {
      raise(MPND_ERR_ARGUMENT, "a pool's memory, at {}, overlaps that of pool \"{}\"",
            static_cast<void*>(bytes.data()), pools.find(other.pool)->storage().purpose());
    }
  }
  // Checked here so that the table never destroys the pool, which would take the lock again.
  if (live == Pool::kMostPools) raise(MPND_ERR_LIMIT, "a process can have {} pools at once", live);
  Pool& added = *pool;
  mpnd_pool handle = pools.add(std::move(pool), "pool");
  added.set_handle(handle);
  Range& range = ranges[slot_of(handle)];
  range.start = start;
  range.bytes = bytes.size();
  range.pool = handle;
  raise_to(ranges_used, slot_of(handle) + 1);
  return handle;
}

std::unique_ptr<Pool> remove_pool(mpnd_pool handle) {
  const PoolsLock lock;
  std::unique_ptr<Pool> pool = pools.remove(handle, "pool");
  ranges[slot_of(handle)].pool = nullptr;
  return pool;
}

Pool* find_pool(mpnd_pool handle) noexcept { return pools.find(handle); }

Pool& pool_at(mpnd_pool handle) { return pools.at(handle, "pool"); }

void for_each_pool_of_thread(void (Pool::*action)() noexcept) {
  const PoolsLock lock;
  // By position, since a hook may make the table grow.
  for (size_t slot = 0; slot < current_lanes().size(); ++slot) {
    const Lane* lane = current_lanes()[slot];
    if (lane == nullptr) continue;
    if (Pool* pool = pools.find(reinterpret_cast<mpnd_pool>(lane->seat->pool()))) (pool->*action)();
  }
}

mpnd_pool pool_around(const void* address) noexcept {
  const auto number = reinterpret_cast<uintptr_t>(address);
  std::atomic<uint16_t>& hint = hints[number / kHugePage % hints.size()];
  if (mpnd_pool pool = ranges[hint.load(std::memory_order_relaxed)].pool_if_around(number)) {
    return pool;
  }
  for (size_t slot = ranges_used; slot-- > 0;) {
    if (mpnd_pool pool = ranges[slot].pool_if_around(number)) {
      hint.store(slot, std::memory_order_relaxed);
      return pool;
    }
  }
  return nullptr;
}

}  // namespace mpnd
