/* Active messages: each runs a handler on its peer, in the order sent, with no receive posted. */
#ifndef MILLPOND_ACTIVE_H
#define MILLPOND_ACTIVE_H

#include <millpond/request.h>

#define MPND_HANDLERS 256
#define MPND_ACTIVE_MAX (16u << 20) /* The longest payload of a message... */
#define MPND_REPLY_MAX 4096         /* ...and of a reply. */

/* It and its payload, which is 8-byte aligned, last until the handler returns. */
typedef struct mpnd_active {
  mpnd_endpoint endpoint;
  mpnd_peer peer;
  uint64_t argument;
  const void* payload;
  size_t length;
} mpnd_active;

/* Runs while the endpoint makes progress. It may reply and start operations, but not wait. */
typedef void (*mpnd_handler)(const mpnd_active* message, void* context);

/* Sets or replaces the handler numbered `id`, which is below MPND_HANDLERS. */
MPND_API mpnd_status mpnd_handler_set(mpnd_endpoint endpoint, uint32_t id, mpnd_handler handler,
                                      void* context);

/* Completes with MPND_ERR_HANDLER if the peer lacks the handler. Until the peer has confirmed that
 * it has it, a message therefore stays pending, as if MPND_DELIVERED were set. */
MPND_API mpnd_status mpnd_active_send(mpnd_endpoint endpoint, mpnd_peer peer, uint32_t id,
                                      uint64_t argument, const void* payload, size_t length,
                                      const mpnd_options* options, mpnd_request* request);

/* From a handler, at most once, and not from a reply's: runs handler `id` on the sender. Finishes
 * in the call, and is never told to retry. A reply to a missing handler is dropped with a warning.
 */
MPND_API mpnd_status mpnd_active_reply(const mpnd_active* message, uint32_t id, uint64_t argument,
                                       const void* payload, size_t length);

#endif
