#include "wildcards.h"

#include "ompi/runtime/params.h"

enum { ROUNDS_PER_LOOK = 1024 };

static opal_list_t watched;
static opal_mutex_t watched_lock = OPAL_MUTEX_STATIC_INIT;
static _Atomic bool any_peer_lost;

/* A peer is lost when it closes, too. One of our own job does so only after MPI_Finalize's barrier.
 */
static bool has_died(const ompi_proc_t* process) {
  if (!process || process->super.proc_name.jobid != OMPI_PROC_MY_NAME->jobid) return false;
  mpnd_peer_info info = {.size = sizeof info};
  return is_met(process) && mpnd_peer_query(endpoint, peer_of(process), &info) >= 0 &&
         info.status < 0;
}

int check_for_deaths(const ompi_communicator_t* comm) {
  if (!any_peer_lost) return MPI_SUCCESS;
  ompi_group_t* group = comm->c_remote_group;
  for (int rank = 0; rank < group->grp_proc_count; ++rank) {
    if (has_died(ompi_group_peer_lookup_existing(group, rank))) {
      return report(MPND_ERR_PEER_LOST,
                    "a process has died that MPI_ANY_SOURCE may be waiting for");
    }
  }
  return MPI_SUCCESS;
}

static int look_for_deaths(void) {
  static _Thread_local unsigned rounds;
  if (++rounds % ROUNDS_PER_LOOK != 0) return 0;
  uint64_t lost = 0;
  mpnd_endpoint_statistic(endpoint, "peers_lost", &lost);
  if (lost == 0) return 0;
  any_peer_lost = true;
  OPAL_THREAD_LOCK(&watched_lock);
  request* each;
  OPAL_LIST_FOREACH(each, &watched, request) {
    if (check_for_deaths(each->super.req_mpi_object.comm) == MPI_SUCCESS) continue;
    each->forlorn |= mpnd_cancel(endpoint, each->operation) == MPND_OK;
  }
  OPAL_THREAD_UNLOCK(&watched_lock);
  return 0;
}

void start_watching(void) {
  OBJ_CONSTRUCT(&watched, opal_list_t);
  /* Without that barrier, a death cannot be told from an early end. */
  if (!ompi_async_mpi_finalize) opal_progress_register_lp(look_for_deaths);
}

void stop_watching(void) { opal_progress_unregister(look_for_deaths); }

OUT_OF_LINE void watch(request* self) {
  self->operation = MPND_NO_REQUEST;
  self->duties |= IS_WATCHED;
  self->forlorn = false;
  OPAL_THREAD_LOCK(&watched_lock);
  opal_list_append(&watched, (opal_list_item_t*)self);
  OPAL_THREAD_UNLOCK(&watched_lock);
}

OUT_OF_LINE void unwatch(request* self) {
  OPAL_THREAD_LOCK(&watched_lock);
  opal_list_remove_item(&watched, (opal_list_item_t*)self);
  OPAL_THREAD_UNLOCK(&watched_lock);
  self->duties &= ~IS_WATCHED;
  if (!self->forlorn) return;
  self->super.req_status._cancelled = false;
  self->super.req_status.MPI_ERROR = MPI_ERR_OTHER;
}
