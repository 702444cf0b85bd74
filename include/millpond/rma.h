/* One-sided access to a peer's regions. An operation completes once it has taken effect there.
 *
 * The peer must make progress, with one exception: after its answer to the first access, a region
 * from mpnd_region_alloc on the same host is mapped, and a put is a store. */
#ifndef MILLPOND_RMA_H
#define MILLPOND_RMA_H

#include <millpond/region.h>
#include <millpond/request.h>

enum {
  MPND_REMOTE_READ = 1,
  MPND_REMOTE_WRITE = 2,
  MPND_CHOSEN_KEY = 4 /* Use the `key` below, not a random one. */
};

typedef struct mpnd_expose_attr {
  size_t size;    /* sizeof(mpnd_expose_attr) */
  uint64_t flags; /* With neither right named, both are granted. */
  uint64_t key;
  mpnd_counter* writes; /* Counts remote puts and atomics. Such a region is never mapped. */
  mpnd_counter* reads;  /* The same for gets, and for atomics that are MPND_READ. */
} mpnd_expose_attr;

/* Opens a region to this endpoint's peers, and holds a reference to it. `attr` may be null. */
MPND_API mpnd_status mpnd_expose(mpnd_endpoint endpoint, mpnd_region region,
                                 const mpnd_expose_attr* attr, uint64_t* key);

/* Closes it again. MPND_ERR_BUSY while a transfer is under way: make progress and try again. */
MPND_API mpnd_status mpnd_withdraw(mpnd_endpoint endpoint, uint64_t key);

/* These fail, in the call or on completion, with MPND_ERR_ACCESS for a wrong key or right and with
 * MPND_ERR_RANGE outside the region. They take effect in any order; see mpnd_fence. */
MPND_API mpnd_status mpnd_put(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, uint64_t offset,
                              const void* buffer, size_t length, const mpnd_options* options,
                              mpnd_request* request);

MPND_API mpnd_status mpnd_get(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, uint64_t offset,
                              void* buffer, size_t length, const mpnd_options* options,
                              mpnd_request* request);

typedef enum mpnd_type {
  MPND_INT8,
  MPND_UINT8,
  MPND_INT16,
  MPND_UINT16,
  MPND_INT32,
  MPND_UINT32,
  MPND_INT64,
  MPND_UINT64,
  MPND_FLOAT,
  MPND_DOUBLE
} mpnd_type;

/* What becomes of the target. Integers wrap. Those from MPND_AND on take integers only. */
typedef enum mpnd_atomic_op {
  MPND_READ,         /* unchanged; needs no operand */
  MPND_WRITE,        /* operand; with a result, a swap */
  MPND_COMPARE_SWAP, /* target == compare ? operand : target */
  MPND_ADD,
  MPND_MULTIPLY,
  MPND_MIN,
  MPND_MAX,
  MPND_LOGICAL_AND,
  MPND_LOGICAL_OR,
  MPND_LOGICAL_XOR,
  MPND_AND,
  MPND_OR,
  MPND_XOR,
  MPND_MASKED_WRITE /* (operand & compare) | (target & ~compare) */
} mpnd_atomic_op;

/* The most bytes of target that one mpnd_atomic covers. */
#define MPND_ATOMIC_MAX 2048

/* `count` elements, each updated atomically. The operands may be reused at once. */
typedef struct mpnd_update {
  mpnd_atomic_op op;
  mpnd_type type;
  size_t count;
  const void* operand;
  const void* compare;
  void* result; /* Gets the old values, unless null. */
} mpnd_update;

/* Agrees with the CPU's own atomics on the same words. Atomics to one peer take effect in order.
 * MPND_ERR_ALIGNMENT unless the target is aligned to its type. */
MPND_API mpnd_status mpnd_atomic(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key,
                                 uint64_t offset, const mpnd_update* update,
                                 const mpnd_options* options, mpnd_request* request);

/* Earlier one-sided operations on `peer` (or MPND_ANY_PEER) take effect before anything that is
 * sent to it later. Does not wait. */
MPND_API mpnd_status mpnd_fence(mpnd_endpoint endpoint, mpnd_peer peer);

/* Completes once they have taken effect. Fails if one that had no request, queue, counter or
 * callback has failed since the last flush. */
MPND_API mpnd_status mpnd_flush(mpnd_endpoint endpoint, mpnd_peer peer, const mpnd_options* options,
                                mpnd_request* request);

/* Where a peer's region lies in this process, for plain loads and stores until the peer withdraws
 * it or is lost. MPND_ERR_UNAVAILABLE unless a completed access has mapped it. */
MPND_API mpnd_status mpnd_mapped(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, void** base);

#endif
