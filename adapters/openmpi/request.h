/* MPI's requests, which the queue of completions ends. */
#ifndef PML_MILLPOND_REQUEST_H
#define PML_MILLPOND_REQUEST_H

#include "envelope.h"
#include "payload.h"

typedef struct request request;

/* Starts a persistent request's operation, and sees to it that the request is finished. Returns an
 * MPI error, after which nothing is under way. */
typedef int (*starter)(request* self);

/* What a request has to see to when it ends. Most have none of these. */
enum duty {
  HAS_GAPS = 1,    /* `data` is staged, and its datatype is retained. */
  IS_ATTACHED = 2, /* `data` lies in the buffer of MPI_Buffer_attach. */
  IS_WATCHED = 4   /* See wildcards.h. */
};

struct request {
  ompi_request_t super;
  mpnd_request operation;
  int32_t holders; /* The program until it frees the request, and an operation under way. */
  int duties;
  bool forlorn; /* It was watched, and cancelled for a death. */
  payload data; /* Only for a duty, or for a persistent request, which alone has what follows. */
  envelope label;
  mca_pml_base_send_mode_t mode;
  starter start;
};

int create_requests(void);
void destroy_requests(void);

/* A request for one operation, which must then be started or abandoned. Null if memory is short. */
request* new_request(ompi_communicator_t* comm, const payload* data);

/* Frees a new request whose operation could not start. */
void abandon(request* self);

/* An inactive request, which MPI_Start gives to `start`. */
int new_persistent_request(envelope label, payload data, starter start, ompi_request_t** handle);

int start_persistent(size_t count, ompi_request_t** handles);

/* Completes a request, of whose payload `received` bytes have been written. */
void finish(request* self, size_t received);

/* Open MPI's progress function, which finishes each request that the queue has heard of. */
int progress(void);

#endif
