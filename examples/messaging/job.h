/* Start-up for these examples. Under mpirun or srun they join that job. On their own they do what a
 * launcher and a runtime would: start processes, and introduce them. */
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

/* Returns in each process of a job of `size`. Exits if it cannot. */
job job_start(mpnd_peer size);

/* The same, but a launcher may have started any number. */
job job_start_any(mpnd_peer usual_size);

/* Returns once every rank has called it, and makes progress meanwhile. */
void job_barrier(job self);

/* Leaves the job, waits for any ranks that this one started, and says whether one failed. */
int job_wait(void);

/* Exits with the library's explanation if a call fails. */
#define CHECK(call) job_check(call, #call)
void job_check(mpnd_status status, const char* call);

#ifdef __cplusplus
}
#endif

#endif
