/* A receive from any source names no peer, so in millpond no death fails it. Lest it wait for ever,
 * here it fails once a process of its communicator is known to be dead. */
#ifndef PML_MILLPOND_WILDCARDS_H
#define PML_MILLPOND_WILDCARDS_H

#include "request.h"

void start_watching(void);
void stop_watching(void);

/* An MPI error if the communicator has lost a process. */
int check_for_deaths(const ompi_communicator_t* comm);

/* Keeps track of a receive from any source, from before it is posted. */
void watch(request* self);

/* Ends that, and puts the error in its status if it was cancelled for a death. */
void unwatch(request* self);

#endif
