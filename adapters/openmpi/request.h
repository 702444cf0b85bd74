/* MPI's requests. They live in a millpond pool, and the queue of completions ends them. */
#ifndef PML_MILLPOND_REQUEST_H
#define PML_MILLPOND_REQUEST_H

#include "envelope.h"
#include "payload.h"

typedef struct request request;

/* Starts a persistent request's operation, and sees to it that the request is finished. Returns an
 * MPI error, after which nothing is under way. */
typedef int (*starter)(request* self);

struct request {
  ompi_request_t super;
  mpnd_request operation;
  envelope label;
  payload data;
  int32_t holders; /* The program until it frees the request, and an operation under way. */
  bool attached;   /* Its bytes lie in the buffer of MPI_Buffer_attach. */
  bool watched;    /* See wildcards.h. */
  bool forlorn;
  mca_pml_base_send_mode_t mode;
  starter start;
};

mpnd_status create_request_pool(void);
void destroy_request_pool(void);

/* A request for one operation, which must then be started or abandoned. Null if memory is short. */
request* new_request(envelope label, payload data);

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
