/* Joining the job that mpirun or srun started, through PMIx. A runtime that has its own start-up
 * needs none of this: it exchanges addresses itself.
 *
 * Every rank makes the calls marked "together", in the same order, from one thread at a time. */
#ifndef MILLPOND_JOB_H
#define MILLPOND_JOB_H

#include <millpond/endpoint.h>

typedef struct mpnd_job_opaque* mpnd_job;

/* Whether a launcher started this process. If not, joining makes a job of one. */
MPND_API int mpnd_job_launched(void);

/* Together. MPND_ERR_UNAVAILABLE if the launcher does not speak PMIx, or this build does not. */
MPND_API mpnd_status mpnd_job_join(mpnd_job* job);

/* Call before exiting, or the launcher takes the rank to have failed. Endpoints stay open. */
MPND_API mpnd_status mpnd_job_leave(mpnd_job job);

typedef struct mpnd_job_info {
  size_t size; /* sizeof(mpnd_job_info), set by the caller. */
  mpnd_peer rank;
  mpnd_peer ranks;
  const char* key; /* The secret that the job's endpoints share. Valid until the job is left. */
} mpnd_job_info;

MPND_API mpnd_status mpnd_job_query(mpnd_job job, mpnd_job_info* info);

/* Together. Opens an endpoint on every rank, and introduces them: a peer's number is its rank, and
 * mpnd_peer_query gives its address. If one rank fails, all do. `attr` may be null. */
MPND_API mpnd_status mpnd_job_open_endpoint(mpnd_job job, const mpnd_endpoint_attr* attr,
                                            mpnd_endpoint* endpoint);

/* Together. Returns once every rank has called it. Meanwhile it makes progress on `endpoint`,
 * unless that is null. It goes through the launcher, and so takes about a millisecond. */
MPND_API mpnd_status mpnd_job_barrier(mpnd_job job, mpnd_endpoint endpoint);

#endif
