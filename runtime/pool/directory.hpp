// The process's pools, by handle and by address. Look-ups take no lock.
#pragma once

#include <memory>

#include "runtime/base/handle_table.hpp"
#include "runtime/pool/pool.hpp"

namespace mpnd {

using PoolTable = HandleTable<Pool, mpnd_pool, Pool::kMostPools>;
inline constexpr Beacon::Kind kPoolsBeacon{{"millpond pools"}, Beacon::shape_of<Pool, Seat>()};

/// Raises if the pool's memory overlaps another's.
mpnd_pool add_pool(std::unique_ptr<Pool> pool);
std::unique_ptr<Pool> remove_pool(mpnd_pool handle);

/// Null if the handle is null, stale or invented.
Pool* find_pool(mpnd_pool handle) noexcept;
/// Raises where find_pool() gives null.
Pool& pool_at(mpnd_pool handle);

/// Calls `action` on each pool of which the calling thread has caches. None is destroyed meanwhile.
void for_each_pool_of_thread(void (Pool::*action)() noexcept);

/// The pool whose address range has `address`, or null.
mpnd_pool pool_around(const void* address) noexcept;

}  // namespace mpnd
