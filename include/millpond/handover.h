/* Passing pooled buffers on. When a give meets a take on one host, no byte is copied: the receiver
 * borrows the sender's pages. Either call also pairs with the ordinary ones of tagged.h. */
#ifndef MILLPOND_HANDOVER_H
#define MILLPOND_HANDOVER_H

#include <millpond/request.h>

/* Sends the first `length` bytes of a buffer that came from mpnd_buffer_get or from a take on this
 * endpoint. Unless the call fails, the buffer is no longer yours, however the send ends. */
MPND_API mpnd_status mpnd_give(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, void* buffer,
                               size_t length, const mpnd_options* options, mpnd_request* request);

/* Receives a message of any length. If that succeeds, the event's `buffer` is yours to read and
 * write, until you release it, give it on or close the endpoint. */
MPND_API mpnd_status mpnd_take(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag,
                               uint64_t ignore, const mpnd_options* options, mpnd_request* request);

/* Returns a buffer that a take yielded. Any thread may call this, whether the endpoint is shared or
 * not. The lender hears of it when the endpoint next makes progress. */
MPND_API mpnd_status mpnd_release(mpnd_endpoint endpoint, void* buffer);

#endif
