/* The process's one endpoint, which carries every communicator, and how its failures become MPI's.
 */
#ifndef PML_MILLPOND_ENDPOINT_H
#define PML_MILLPOND_ENDPOINT_H

#include <millpond/millpond.h>

#include "ompi_config.h"

/* Every message passes through such a function, so all that it calls is inlined, but for these
 * others. */
#define FAST_PATH __attribute__((flatten))
#define OUT_OF_LINE __attribute__((noinline))
#define SLOW_PATH __attribute__((cold, noinline))

extern mpnd_endpoint endpoint;

/* Hears of each operation that has an MPI request. A callback would not do: completing a request
 * runs other components' code, which may wait or take their locks. */
extern mpnd_queue completions;

mpnd_status open_endpoint(bool shared);
void close_endpoint(void);

/* Waits for an operation that has no MPI request, while the rest of Open MPI makes progress too. */
mpnd_status await(mpnd_request operation, mpnd_event* event);

/* Whether to repeat the call that returned `status`. If so, progress has been made. */
bool should_retry(mpnd_status status);

/* Returns the MPI error class for a failure. An MPI error cannot carry a cause, so it is printed.
 */
int report(mpnd_status status, const char* cause);

/* The MPI error class, if any, for what a call has just returned. */
int error_of_call(mpnd_status status);

/* The same for an operation that has ended. */
int error_of_event(const mpnd_event* event);

#endif
