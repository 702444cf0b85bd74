/* MPI's envelope, as millpond carries it:
 *
 *   the tag's upper half   the communicator's context
 *   the tag's lower half   MPI's tag
 *   the immediate data     the sender's rank, for the status; a receive matches on the peer */
#ifndef PML_MILLPOND_ENVELOPE_H
#define PML_MILLPOND_ENVELOPE_H

#include "peers.h"

typedef struct envelope {
  ompi_communicator_t* comm;
  int rank; /* The destination or the source. */
  int tag;
} envelope;

static inline uint64_t tag_of(const envelope* label) {
  const uint32_t tag = label->tag == MPI_ANY_TAG ? 0 : (uint32_t)label->tag;
  return (uint64_t)label->comm->c_contextid << 32 | tag;
}

/* MPI_ANY_TAG does not ignore the sign, because Open MPI's collectives use the negative tags. */
static inline uint64_t ignore_of(const envelope* label) {
  return label->tag == MPI_ANY_TAG ? INT32_MAX : 0;
}

/* How much of the message the receive's buffer has got. */
static inline size_t kept_of(const mpnd_event* event) {
  if (OPAL_LIKELY(event->status == MPND_OK)) return event->length;
  return event->status == MPND_ERR_TRUNCATED ? event->capacity : 0;
}

/* Fills all of a status but its error. */
static inline void describe(const mpnd_event* event, ompi_status_public_t* status) {
  status->MPI_SOURCE = (int)event->data;
  status->MPI_TAG = (int32_t)event->tag;
  status->_ucount = kept_of(event);
  status->_cancelled = event->status == MPND_ERR_CANCELLED;
}

#endif
