// Get and put. Through an open cache each is a few loads and stores; all else goes to the Pool.
#include <millpond/pool.h>

#include "runtime/base/status.hpp"
#include "runtime/pool/directory.hpp"

namespace mpnd {
namespace {

/// Null unless the fast paths serve `pool` on this thread, which also shows that it is live.
[[gnu::always_inline]] inline Lane* fast_lane(mpnd_pool pool) noexcept {
  const auto key = reinterpret_cast<uintptr_t>(pool);
  Lane& lane = ThreadLanes::guess(key);
  return lane.key.load(std::memory_order_relaxed) == key ? &lane : nullptr;
}

[[gnu::always_inline]] inline void* hand_out(const Addresses& addresses,
                                             const Generations& generations, Index index) noexcept {
  generations.advance(index, generations.word(index));
  return addresses.object(index);
}

/// Marks `object` free and gives its index, if it is a held object whose home is the lane's.
[[gnu::always_inline]] inline bool take_in(const LaneView& view, const void* object,
                                           Index& index) noexcept {
  const size_t position = view.addresses.index_at(object);
  if (position >= view.extent) [[unlikely]] {
    return false;
  }
  index = position;
  const uint64_t word = view.generations.word(position);
  if ((word & view.state_bits) != view.held_here) [[unlikely]] {
    return false;
  }
  view.generations.advance(position, word);
  return true;
}

[[gnu::noinline]] mpnd_status get_slowly(mpnd_pool pool, void** object) noexcept {
  return guarded([&] {
    required(object, "object") = nullptr;
    return pool_at(pool).get(*object);
  });
}

[[gnu::noinline]] mpnd_status put_slowly(mpnd_pool pool, void* object) noexcept {
  return guarded([&] { return pool_at(pool).put(object); });
}

[[gnu::noinline]] mpnd_status finish_put(Lane& lane) noexcept {
  lane.pool->finish_put(lane.cache);
  return MPND_OK;
}

/// Gets as many of `objects` as the cache has, and returns how many.
size_t get_cached(Lane& lane, std::span<void*> objects) noexcept {
  const uint32_t count = std::min<size_t>(lane.cache.count(), objects.size());
  const IndexSlot* indices = lane.cache.pop<Fence::kLight>(count);
  if (indices == nullptr) return 0;
  const LaneView view = lane.view;  // A copy stays in registers.
  for (uint32_t at = 0; at < count; ++at) {
    objects[at] = hand_out(view.addresses, view.generations, indices[count - 1 - at]);
  }
  return count;
}

/// Puts the first of `objects`, until the cache is full or one needs the slow path.
size_t put_cached(Lane& lane, std::span<void* const> objects) noexcept {
  const size_t most = std::min<size_t>(lane.cache.room(), objects.size());
  const LaneView view = lane.view;
  IndexSlot* top = lane.cache.top();
  uint32_t count = 0;
  while (count < most && take_in(view, objects[count], top[count])) ++count;
  if (!lane.cache.push<Fence::kLight>(count)) finish_put(lane);
  return count;
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

[[gnu::aligned(kCacheLine)]] mpnd_status mpnd_pool_get(mpnd_pool pool, void** object) {
  Lane* lane = fast_lane(pool);
  if (lane != nullptr && object != nullptr) [[likely]] {
    if (const IndexSlot* index = lane->cache.pop<Fence::kLight>(1)) [[likely]] {
      *object = hand_out(lane->view.addresses, lane->view.generations, *index);
      return MPND_OK;
    }
  }
  return get_slowly(pool, object);
}

[[gnu::aligned(kCacheLine)]] mpnd_status mpnd_pool_put(mpnd_pool pool, void* object) {
  Lane* lane = fast_lane(pool);
  Index index = 0;
  if (lane == nullptr || !take_in(lane->view, object, index)) [[unlikely]] {
    return put_slowly(pool, object);
  }
  if (!lane->cache.push_one<Fence::kLight>(index)) [[unlikely]] {
    return finish_put(*lane);
  }
  return MPND_OK;
}

mpnd_status mpnd_put(void* object) {
  mpnd_pool pool = pool_around(object);
  if (pool == nullptr) return fail(MPND_ERR_FOREIGN, "{} is not an object of any pool", object);
  return mpnd_pool_put(pool, object);
}

mpnd_status mpnd_pool_get_bulk(mpnd_pool handle, size_t count, void** objects) {
  return guarded([&] {
    Pool& pool = pool_at(handle);
    if (count > 0) required(objects, "objects");
    if (count > pool.storage().layout().max_objects) {
      return fail(MPND_ERR_RANGE, "{} objects are more than the maximum of pool \"{}\", {}", count,
                  pool.storage().purpose().c_str(), pool.storage().layout().max_objects);
    }
    const uint32_t failures = pool.failures();
    const std::span all(objects, count);
    for (size_t done = 0;; ++done) {
      if (Lane* lane = fast_lane(handle)) done += get_cached(*lane, all.subspan(done));
      if (done == count) return MPND_OK;
      if (const mpnd_status status = get_slowly(handle, &all[done]); status != MPND_OK) {
        // Their return is no news to this caller, but is to any other that failed meanwhile.
        pool.undo_gets(all.first(done), failures + (status == MPND_ERR_EMPTY ? 1 : 0));
        return status;
      }
    }
  });
}

mpnd_status mpnd_pool_put_bulk(mpnd_pool handle, size_t count, void* const* objects) {
  return guarded([&] {
    Pool& pool = pool_at(handle);
    if (count > 0) required(objects, "objects");
    mpnd_status result = MPND_OK;
    for (std::span rest(objects, count); !rest.empty();) {
      Lane* lane = fast_lane(handle);
      const size_t done = lane != nullptr ? put_cached(*lane, rest) : 0;
      if (done == 0) {
        if (const mpnd_status status = pool.put(rest.front()); status != MPND_OK) result = status;
      }
      rest = rest.subspan(std::max<size_t>(done, 1));
    }
    return result;
  });
}
