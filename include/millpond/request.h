/* How a non-blocking operation completes.
 *
 * A call that starts one returns
 *   MPND_OK       if it finished in the call. *request is MPND_NO_REQUEST.
 *   MPND_PENDING  if it is under way. It completes exactly once: done, failed or cancelled.
 *   a failure     if nothing was started. After MPND_ERR_RETRY, make progress and try again.
 *
 * If its options name a queue, a counter or a callback, those hear of the completion, even of one
 * in the call, and the request serves only to cancel. Otherwise collect the request with a test or
 * a wait. Pass null for `request` if you do not need it. */
#ifndef MILLPOND_REQUEST_H
#define MILLPOND_REQUEST_H

#include <millpond/endpoint.h>
#include <millpond/event_queue.h>

typedef uint64_t mpnd_request;
#define MPND_NO_REQUEST ((mpnd_request)0)

/* Counts completions. Start it at zero, and keep it until the last has been counted. It may serve
 * several endpoints if they are all shared, or if one thread uses them all. */
typedef struct mpnd_counter {
  uint64_t done;
  uint64_t failed;
} mpnd_counter;

/* Runs inside a call on the endpoint. It may start and cancel operations, but not wait or close. */
typedef void (*mpnd_callback)(const mpnd_event* event);

enum {
  MPND_WITH_DATA = 1,   /* A send carries the options' `data` to the receiver's event. */
  MPND_SYNCHRONOUS = 2, /* A send completes only once a receive has matched it. */
  MPND_DELIVERED = 4,   /* A send or active message completes only once the peer has it. */
  MPND_MORE = 8, /* Another send to this peer follows at once, so this one may wait for it. */
  MPND_ERRORS_ONLY = 16, /* The queue and the callback hear only of a failure. */
  MPND_COPY = 32         /* A send or put works from a copy, so its buffer may be reused at once. */
};

typedef struct mpnd_options {
  size_t size; /* sizeof(mpnd_options) */
  uint64_t flags;
  uint64_t data;
  void* context; /* Comes back in the event. */
  mpnd_queue queue;
  mpnd_counter* counter;
  mpnd_callback callback;
} mpnd_options;

/* Makes progress once. Returns MPND_PENDING, or collects the request and returns the operation's
 * status. MPND_NO_REQUEST is always done. Here and below, `event` and `events` may be null. */
MPND_API mpnd_status mpnd_test(mpnd_endpoint endpoint, mpnd_request request, mpnd_event* event);

/* Collects the request and returns the operation's status, or returns MPND_ERR_TIMEOUT. */
MPND_API mpnd_status mpnd_wait(mpnd_endpoint endpoint, mpnd_request request, uint64_t timeout,
                               mpnd_event* event);

/* Collects one of the requests, sets it to MPND_NO_REQUEST and returns its status. MPND_ERR_EMPTY
 * if all are MPND_NO_REQUEST. `*index` is `count` if none was collected. */
MPND_API mpnd_status mpnd_wait_any(mpnd_endpoint endpoint, size_t count, mpnd_request* requests,
                                   uint64_t timeout, size_t* index, mpnd_event* event);

/* Collects them all, sets each to MPND_NO_REQUEST and fills its event; the event of one that was
 * MPND_NO_REQUEST already is left alone. Returns the first failure. After MPND_ERR_TIMEOUT, those
 * that are left are still to be collected. */
MPND_API mpnd_status mpnd_wait_all(mpnd_endpoint endpoint, size_t count, mpnd_request* requests,
                                   uint64_t timeout, mpnd_event* events);

/* Makes progress until the queue has events, then takes up to `capacity` of them. */
MPND_API mpnd_status mpnd_wait_queue(mpnd_endpoint endpoint, mpnd_queue queue, uint64_t timeout,
                                     size_t capacity, mpnd_event* events, size_t* count);

/* Makes progress until `done + failed` reaches `total`. */
MPND_API mpnd_status mpnd_wait_counter(mpnd_endpoint endpoint, const mpnd_counter* counter,
                                       uint64_t total, uint64_t timeout);

/* Has a request that would be collected report to `queue` instead, with `context`; at once if it is
 * done. A failure changes nothing. */
MPND_API mpnd_status mpnd_report_to(mpnd_endpoint endpoint, mpnd_request request, mpnd_queue queue,
                                    void* context);

/* MPND_OK: the operation completes with MPND_ERR_CANCELLED, and is collected as usual.
 * MPND_ERR_BUSY: too late, for a message has matched it or it has left; it completes as usual. */
MPND_API mpnd_status mpnd_cancel(mpnd_endpoint endpoint, mpnd_request request);

/* Finds the oldest receive that waits for a message and has this context, so that it can be
 * cancelled. MPND_ERR_EMPTY if there is none. Takes time in proportion to those that wait. */
MPND_API mpnd_status mpnd_find_receive(mpnd_endpoint endpoint, const void* context,
                                       mpnd_request* request);

#endif
