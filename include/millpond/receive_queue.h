/* Receive buffers that many peers share. A receive is posted, taken when a message needs it, and
   completed in any order. It holds one of the queue's slots from its post to its completion. */
#ifndef MILLPOND_RECEIVE_QUEUE_H
#define MILLPOND_RECEIVE_QUEUE_H

#include <millpond/status.h>
#include <stdbool.h>

typedef struct mpnd_receive_queue_opaque* mpnd_receive_queue;

/* One piece of a scatter list. The queue never touches the memory. */
typedef struct mpnd_segment {
  void* start;
  size_t length;
  uint64_t key; /* The caller's own, such as the memory's local key. */
} mpnd_segment;

typedef struct mpnd_receive_entry {
  void* context; /* Comes back at completion. */
  const mpnd_segment* segments;
  uint32_t segment_count;
  uint32_t slot; /* Set by a take, and ignored by a post. */
} mpnd_receive_entry;

typedef struct mpnd_receive_queue_attributes {
  size_t size; /* sizeof(mpnd_receive_queue_attributes). In other fields, 0 means the default. */
  uint32_t max_segments; /* In one receive. Default 1; at most 256. */
  uint32_t low_water;    /* At most the depth. Default: none. */
  bool single_owner;     /* One thread at a time uses it, so it needs no atomic instruction. */

  /* Each callback is the last step of the call that causes it, and may use the queue. */
  void* context;
  /* Once a post, when all `count` of its receives can be taken. */
  void (*doorbell)(void* context, mpnd_receive_queue queue, size_t count);
  /* Each time that a completion takes the number of held slots from low_water to one below it. */
  void (*running_low)(void* context, mpnd_receive_queue queue);
} mpnd_receive_queue_attributes;

typedef struct mpnd_receive_queue_info {
  uint32_t depth;
  uint32_t max_segments;
  uint32_t held; /* Posted and not completed. Exact while no other thread uses the queue. */
} mpnd_receive_queue_info;

/* `depth`, the number of slots, is 1 to 8,388,608. */
MPND_API mpnd_status mpnd_receive_queue_create(uint32_t depth,
                                               const mpnd_receive_queue_attributes* attributes,
                                               mpnd_receive_queue* queue);

/* Receives that were not completed go with the queue. */
MPND_API mpnd_status mpnd_receive_queue_destroy(mpnd_receive_queue queue);

/* Copies a batch of receives in, with their scatter lists, and publishes them all at once.

   If one is refused, those before it are posted and those after it are not. `*posted`, unless
   `posted` is null, is their number, and so the index of the one refused. The status says why:
   MPND_ERR_RETRY if no slot was free, MPND_ERR_RANGE if it had too many segments. */
MPND_API mpnd_status mpnd_receive_queue_post(mpnd_receive_queue queue,
                                             const mpnd_receive_entry* entries, size_t count,
                                             size_t* posted);

/* Takes the oldest receive, whose scatter list stays valid until it is completed. MPND_ERR_EMPTY if
   there is none. */
MPND_API mpnd_status mpnd_receive_queue_take(mpnd_receive_queue queue, mpnd_receive_entry* entry);

/* Frees the slot of a receive that was taken, and gives its context, unless `context` is null.
   MPND_ERR_NOT_HELD if the slot is free, or its receive has not been taken. */
MPND_API mpnd_status mpnd_receive_queue_complete(mpnd_receive_queue queue, uint32_t slot,
                                                 void** context);

MPND_API mpnd_status mpnd_receive_queue_query(mpnd_receive_queue queue,
                                              mpnd_receive_queue_info* info);

#endif
