/* What a launcher and a runtime would do for these examples: start processes, and introduce them.
 */
#ifndef MILLPOND_EXAMPLES_JOB_H
#define MILLPOND_EXAMPLES_JOB_H

#include <millpond/millpond.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every process's endpoint knows every rank, by that number. */
typedef struct job {
  mpnd_endpoint endpoint;
  mpnd_peer rank;
  mpnd_peer size;
} job;

/* Returns in `size` processes, the caller being rank 0. Exits if it cannot. */
job job_start(mpnd_peer size);

/* Returns once every rank has called it, and makes progress meanwhile. */
void job_barrier(job self);

/* Waits for the other ranks that this one started, and returns the job's exit status. */
int job_wait(void);

/* Exits with the library's explanation if a call fails. */
#define CHECK(call) job_check(call, #call)
void job_check(mpnd_status status, const char* call);

#ifdef __cplusplus
}
#endif

#endif
