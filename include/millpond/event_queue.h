/* A first-in, first-out queue of events for many producers and consumers, which grows in use. */
#ifndef MILLPOND_EVENT_QUEUE_H
#define MILLPOND_EVENT_QUEUE_H

#include <millpond/status.h>
#include <stdbool.h>

typedef struct mpnd_queue_opaque* mpnd_queue;

typedef enum mpnd_operation {
  MPND_OP_USER, /* Posted by the program itself. */
  MPND_OP_SEND,
  MPND_OP_RECEIVE,
  MPND_OP_MULTI_RECEIVE,
  MPND_OP_ACTIVE,
  MPND_OP_PUT,
  MPND_OP_GET,
  MPND_OP_ATOMIC,
  MPND_OP_FLUSH
} mpnd_operation;

enum { MPND_EVENT_DATA = 1 /* The event's `data` is valid. */ };

/* An entry of a queue, and the result of every messaging operation. */
typedef struct mpnd_event {
  void* context; /* Whatever the caller gave with the operation. */
  void* buffer;
  uint64_t length;
  uint64_t capacity; /* The size of the buffer. A truncated message is longer. */
  uint64_t tag;
  uint64_t data; /* Immediate data. */
  uint32_t peer;
  uint16_t flags;    /* MPND_EVENT_* */
  uint8_t operation; /* An mpnd_operation. */
  int8_t status;     /* An mpnd_status. */
} mpnd_event;

typedef struct mpnd_queue_attributes {
  size_t size;         /* sizeof(mpnd_queue_attributes) */
  size_t capacity;     /* The events and reservations that it has room for at first. Default 256. */
  size_t max_capacity; /* It grows to this, at most 16,000,000. Default 1,048,576, or what fits. */
  bool single_owner;   /* One thread at a time uses it, so it needs no atomic instruction. */
} mpnd_queue_attributes;

typedef struct mpnd_queue_info {
  size_t capacity;
  size_t max_capacity;
  size_t events;   /* Posted and not yet taken. */
  size_t reserved; /* Reserved and not yet posted. */
} mpnd_queue_info;

MPND_API mpnd_status mpnd_queue_create(const mpnd_queue_attributes* attributes, mpnd_queue* queue);

/* Drops any events left. Fails with MPND_ERR_BUSY while room is reserved. */
MPND_API mpnd_status mpnd_queue_destroy(mpnd_queue queue);

/* Adds an event, growing the queue if need be. MPND_ERR_RETRY if it is full at its maximum. */
MPND_API mpnd_status mpnd_queue_post(mpnd_queue queue, const mpnd_event* event);

/* Sets room aside for one event, before the work that will post it is accepted. Fails as
 * mpnd_queue_post does. Any thread may then use the reservation, or give it up. */
MPND_API mpnd_status mpnd_queue_reserve(mpnd_queue queue);
MPND_API mpnd_status mpnd_queue_post_reserved(mpnd_queue queue, const mpnd_event* event);
MPND_API mpnd_status mpnd_queue_unreserve(mpnd_queue queue);

/* Takes the oldest event. MPND_ERR_EMPTY if there is none. A take may scribble on the part of the
 * caller's space that it does not fill. */
MPND_API mpnd_status mpnd_queue_take(mpnd_queue queue, mpnd_event* event);

/* Takes the oldest events, `count` at most. MPND_ERR_EMPTY, and `*taken` is 0, if there is none. */
MPND_API mpnd_status mpnd_queue_take_many(mpnd_queue queue, mpnd_event* events, size_t count,
                                          size_t* taken);

/* Grows the queue to at least `capacity`, while others use it. A failure changes nothing. */
MPND_API mpnd_status mpnd_queue_resize(mpnd_queue queue, size_t capacity);

/* The counts are exact while no other thread uses the queue. Not for polling: a single owner's
 * queue takes time in proportion to its events. */
MPND_API mpnd_status mpnd_queue_query(mpnd_queue queue, mpnd_queue_info* info);

/* Such as "multi-receive". */
MPND_API const char* mpnd_operation_name(mpnd_operation operation);

/* Describes an event on one line, as snprintf would: writes at most `size` bytes, the null
 * included, and returns the length of the whole text. */
MPND_API size_t mpnd_event_format(const mpnd_event* event, char* text, size_t size);

#endif
