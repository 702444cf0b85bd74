/* Tagged messages, of any size, from and to any memory.
 *
 * A receive matches a message from its `peer` (or MPND_ANY_PEER) whose tag equals its own in every
 * bit that is clear in `ignore`. A message goes to the oldest receive that matches, and a receive
 * gets the oldest message that does. The event tells the sender, the tag and the true length; if
 * that exceeds the capacity, the buffer is filled and the status is MPND_ERR_TRUNCATED. */
#ifndef MILLPOND_TAGGED_H
#define MILLPOND_TAGGED_H

#include <millpond/request.h>
#include <sys/uio.h>

/* As `ignore`: any tag. */
#define MPND_ANY_TAG UINT64_MAX

/* The longest message that mpnd_inject takes. */
#define MPND_INJECT_MAX 4096

/* Returns once the buffer may be reused, which may be only once a receive has matched. */
MPND_API mpnd_status mpnd_send(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                               const void* buffer, size_t length);

/* `event` may be null. */
MPND_API mpnd_status mpnd_recv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                               uint64_t ignore, void* buffer, size_t capacity, mpnd_event* event);

/* The non-blocking forms; see request.h. `options` may be null. Receives return MPND_PENDING even
 * when the message is there already, so that there is one place to read the event. */
MPND_API mpnd_status mpnd_isend(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                const void* buffer, size_t length, const mpnd_options* options,
                                mpnd_request* request);

MPND_API mpnd_status mpnd_irecv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                uint64_t ignore, void* buffer, size_t capacity,
                                const mpnd_options* options, mpnd_request* request);

/* Gather and scatter. The array may be reused at once; the memory it points to may not. */
MPND_API mpnd_status mpnd_isendv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                 const struct iovec* segments, size_t count,
                                 const mpnd_options* options, mpnd_request* request);

MPND_API mpnd_status mpnd_irecvv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                 uint64_t ignore, const struct iovec* segments, size_t count,
                                 const mpnd_options* options, mpnd_request* request);

/* Sends in the call, or not at all: MPND_ERR_RETRY. `data`, unless null, is the immediate data. */
MPND_API mpnd_status mpnd_inject(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                 const void* buffer, size_t length, const uint64_t* data);

/* Receives many messages, each at the next 8-byte boundary of `buffer` and with an event of its
 * own, until less than `least_free` bytes (or none) are left. A last event, MPND_OP_MULTI_RECEIVE,
 * gives the buffer back. The options must name a queue or a callback. A counter counts the
 * messages. */
MPND_API mpnd_status mpnd_irecv_multi(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                      uint64_t ignore, void* buffer, size_t capacity,
                                      size_t least_free, const mpnd_options* options,
                                      mpnd_request* request);

/* A message that a probe has claimed. No other receive can match it. */
typedef uint64_t mpnd_message;

/* Describes the message that such a receive would get, or returns MPND_ERR_TIMEOUT. Unless
 * `claimed` is null, also claims it for mpnd_irecv_claimed. */
MPND_API mpnd_status mpnd_probe(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                                uint64_t ignore, uint64_t timeout, mpnd_event* event,
                                mpnd_message* claimed);

MPND_API mpnd_status mpnd_irecv_claimed(mpnd_endpoint endpoint, mpnd_message message, void* buffer,
                                        size_t capacity, const mpnd_options* options,
                                        mpnd_request* request);

MPND_API mpnd_status mpnd_irecvv_claimed(mpnd_endpoint endpoint, mpnd_message message,
                                         const struct iovec* segments, size_t count,
                                         const mpnd_options* options, mpnd_request* request);

#endif
