/* The fast paths of mpnd_pool_get and mpnd_pool_put, where a call would double the cost. Include
   pool.h, not this, and use nothing from here by name.

   Programs reach all of this through one versioned symbol. A library that lays it out otherwise
   keeps that symbol with no lane in it, and older programs then simply make the calls. */
#ifndef MILLPOND_POOL_INLINE_H
#define MILLPOND_POOL_INLINE_H

#include <millpond/pool.h>

#define MPND_INLINE static inline __attribute__((always_inline, unused))
#define MPND_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MPND_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
  MPND_RECENT_LANES = 16,
  MPND_LANE_SLOTS = 1025,
  MPND_GENERATION_STEP = 128 /* Each get and each put adds this to the object's word. */
};

/* What a thread knows of a pool. Loads are what a get or a put costs, so it is packed. */
typedef struct mpnd_lane_view {
  char* base;
  size_t stride;
  uint64_t inverse; /* Of the stride's odd part, modulo 2^64. */
  uint64_t* words;  /* One for each object. */
  /* From the lowest: a byte for the stride's trailing zeros, a byte that the word of a held object
     of this lane's node ends in, and in the high half the number of words that can be read. */
  uint64_t checks;
} mpnd_lane_view;

/* One thread's cache of one pool. runtime/pool/cache.hpp says how others take it back. */
typedef struct __attribute__((may_alias)) mpnd_lane {
  uintptr_t pool; /* Its handle, while the fast paths may serve it. */
  mpnd_lane_view view;
  uint64_t gate; /* The low half is the limit of `count`, or 0 to send the owner to the library. */
  uint32_t count;
  uint32_t home;
  uint32_t slots[MPND_LANE_SLOTS];
} mpnd_lane;

#ifdef __cplusplus
extern "C" {
#endif
/* Indexed by the low bits of a pool's handle. No entry is null. */
extern __thread mpnd_lane* mpnd_recent_lanes_v1[MPND_RECENT_LANES]
    __attribute__((visibility("default"), tls_model("initial-exec")));
#ifdef __cplusplus
}
#endif

/* Ends a put that has filled the lane or found its gate shut. */
MPND_API mpnd_status mpnd_lane_finish_put(mpnd_lane* lane);

MPND_INLINE mpnd_lane* mpnd_lane_recent(mpnd_pool pool) {
  return mpnd_recent_lanes_v1[(uintptr_t)pool % MPND_RECENT_LANES];
}

MPND_INLINE int mpnd_lane_serves(const mpnd_lane* lane, mpnd_pool pool) {
  return __atomic_load_n(&lane->pool, __ATOMIC_RELAXED) == (uintptr_t)pool;
}

/* Publishes the count, and then tests it against the gate: Cache::move_to, in C. */
MPND_INLINE int mpnd_lane_move_to(mpnd_lane* lane, uint32_t count) {
  __atomic_store_n(&lane->count, count, __ATOMIC_RELEASE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  return count < (uint32_t)__atomic_load_n(&lane->gate, __ATOMIC_RELAXED);
}

/* The index of the object that starts at `address`. For any other address, a number too large to be
   an index: multiplying by the inverse maps only the stride's multiples to small numbers. */
MPND_INLINE size_t mpnd_lane_index_at(const mpnd_lane_view* view, const void* address) {
  const uint64_t product = ((uintptr_t)address - (uintptr_t)view->base) * view->inverse;
  return product >> (view->checks & 63) | product << (-view->checks & 63);
}

/* Marks a free object held. */
MPND_INLINE void* mpnd_lane_hand_out(const mpnd_lane_view* view, size_t index) {
  uint64_t* word = &view->words[index];
  char* object = view->base + index * view->stride;
  __atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) + MPND_GENERATION_STEP,
                   __ATOMIC_RELAXED);
  return object;
}

/* Marks an object free and gives its index, if it is held and its home is the lane's. */
MPND_INLINE int mpnd_lane_take_in(const mpnd_lane_view* view, const void* object, uint32_t* index) {
  const uint64_t checks = view->checks;
  const size_t position = mpnd_lane_index_at(view, object);
  if (MPND_UNLIKELY(position >= checks >> 32)) return 0;
  uint64_t* word = &view->words[position];
  const uint64_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
  if (MPND_UNLIKELY((uint8_t)value != (uint8_t)(checks >> 8))) return 0;
  __atomic_store_n(word, value + MPND_GENERATION_STEP, __ATOMIC_RELAXED);
  *index = (uint32_t)position;
  return 1;
}

MPND_INLINE mpnd_status mpnd_lane_get(mpnd_pool pool, void** object,
                                      mpnd_status (*otherwise)(mpnd_pool, void**)) {
  mpnd_lane* lane = mpnd_lane_recent(pool);
  if (MPND_UNLIKELY(!object)) return otherwise(pool, object);
  if (MPND_LIKELY(mpnd_lane_serves(lane, pool))) {
    const uint32_t top = __atomic_load_n(&lane->count, __ATOMIC_RELAXED) - 1;
    if (MPND_LIKELY(mpnd_lane_move_to(lane, top))) {
      *object = mpnd_lane_hand_out(&lane->view, lane->slots[top]);
      return MPND_OK;
    }
    __atomic_store_n(&lane->count, top + 1, __ATOMIC_RELEASE);
  }
  void* got; /* So that the caller's variable can stay in a register. */
  const mpnd_status status = otherwise(pool, &got);
  *object = got;
  return status;
}

MPND_INLINE mpnd_status mpnd_lane_put(mpnd_pool pool, void* object,
                                      mpnd_status (*otherwise)(mpnd_pool, void*)) {
  mpnd_lane* lane = mpnd_lane_recent(pool);
  uint32_t index;
  if (MPND_UNLIKELY(!mpnd_lane_serves(lane, pool)) ||
      !mpnd_lane_take_in(&lane->view, object, &index)) {
    return otherwise(pool, object);
  }
  const uint32_t count = __atomic_load_n(&lane->count, __ATOMIC_RELAXED);
  lane->slots[count] = index;
  return MPND_LIKELY(mpnd_lane_move_to(lane, count + 1)) ? MPND_OK : mpnd_lane_finish_put(lane);
}

#ifndef MPND_NO_INLINE
#define mpnd_pool_get(...) mpnd_lane_get(__VA_ARGS__, mpnd_pool_get)
#define mpnd_pool_put(...) mpnd_lane_put(__VA_ARGS__, mpnd_pool_put)
#endif

#endif
