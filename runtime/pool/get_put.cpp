// Get and put, one at a time and in bulk. What an open cache cannot do goes to the Pool.
#include <millpond/pool.h>

#include "runtime/base/status.hpp"
#include "runtime/pool/directory.hpp"

namespace mpnd {
namespace {

/// Null unless the fast paths serve `pool` on this thread, which also shows that it is live.
Lane* fast_lane(mpnd_pool pool) noexcept {
  mpnd_lane* lane = mpnd_lane_recent(pool);
  return mpnd_lane_serves(lane, pool) ? &Lane::of(lane) : nullptr;
}

/// Whether another pool had only taken this one's place among the recent lanes.
bool regain_lane(mpnd_pool pool) noexcept {
  return fast_lane(pool) == nullptr && current_lane(reinterpret_cast<uintptr_t>(pool)) != nullptr &&
         fast_lane(pool) != nullptr;
}

[[gnu::noinline]] mpnd_status get_slowly(mpnd_pool pool, void** object) noexcept {
  if (regain_lane(pool)) return mpnd_lane_get(pool, object, get_slowly);
  return guarded([&] {
    required(object, "object") = nullptr;
    return pool_at(pool).get(*object);
  });
}

[[gnu::noinline]] mpnd_status put_slowly(mpnd_pool pool, void* object) noexcept {
  if (regain_lane(pool)) return mpnd_lane_put(pool, object, put_slowly);
  return guarded([&] { return pool_at(pool).put(object); });
}

/// Gets as many of `objects` as the cache has, and returns how many.
size_t get_cached(Lane& lane, std::span<void*> objects) noexcept {
  const uint32_t count = std::min<size_t>(lane.cache.count(), objects.size());
  const IndexSlot* indices = lane.cache.pop<Fence::kLight>(count);
  if (indices == nullptr) return 0;
  const mpnd_lane_view view = lane.view;  // A copy stays in registers.
  for (uint32_t at = 0; at < count; ++at) {
    objects[at] = mpnd_lane_hand_out(&view, indices[count - 1 - at]);
  }
  return count;
}

/// Puts the first of `objects`, until the cache is full or one needs the slow path.
size_t put_cached(Lane& lane, std::span<void* const> objects) noexcept {
  const size_t most = std::min<size_t>(lane.cache.room(), objects.size());
  const mpnd_lane_view view = lane.view;
  IndexSlot* top = lane.cache.top();
  uint32_t count = 0;
  while (count < most && mpnd_lane_take_in(&view, objects[count], &top[count])) ++count;
  if (!lane.cache.push<Fence::kLight>(count)) lane.pool->finish_put(lane.cache);
  return count;
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status(mpnd_pool_get)(mpnd_pool pool, void** object) {
  return mpnd_lane_get(pool, object, get_slowly);
}

mpnd_status(mpnd_pool_put)(mpnd_pool pool, void* object) {
  return mpnd_lane_put(pool, object, put_slowly);
}

mpnd_status mpnd_lane_finish_put(mpnd_lane* lane) {
  Lane::of(lane).pool->finish_put(Lane::of(lane).cache);
  return MPND_OK;
}

mpnd_status mpnd_object_put(void* object) {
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
    pool_at(handle);
    if (count > 0) required(objects, "objects");
    mpnd_status result = MPND_OK;
    for (std::span rest(objects, count); !rest.empty();) {
      Lane* lane = fast_lane(handle);
      const size_t done = lane != nullptr ? put_cached(*lane, rest) : 0;
      if (done == 0) {
        if (const mpnd_status status = put_slowly(handle, rest.front()); status != MPND_OK)
          result = status;
      }
      rest = rest.subspan(std::max<size_t>(done, 1));
    }
    return result;
  });
}
