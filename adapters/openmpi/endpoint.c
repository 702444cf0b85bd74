#include "endpoint.h"

#include "mpi.h"
#include "opal/prefetch.h"
#include "opal/runtime/opal_progress.h"
#include "opal/util/output.h"

/* How long a wait keeps the CPU from Open MPI's other components. */
enum { TURN_NS = 200 };
enum { MOST_REQUESTS = 16000000 };

mpnd_endpoint endpoint;
mpnd_queue completions;

mpnd_status open_endpoint(bool shared) {
  /* The queue is touched only inside calls on the endpoint, which take turns. */
  mpnd_queue_attributes queue = {
      .size = sizeof queue, .max_capacity = MOST_REQUESTS, .single_owner = true};
  mpnd_status status = mpnd_queue_create(&queue, &completions);
  queue.max_capacity = 0; /* Whatever fits, if address space is short. */
  if (status < 0) status = mpnd_queue_create(&queue, &completions);
  const mpnd_endpoint_attr attr = {.size = sizeof attr, .flags = shared ? MPND_ENDPOINT_SHARED : 0};
  return status < 0 ? status : mpnd_endpoint_open(&attr, &endpoint);
}

void close_endpoint(void) {
  if (endpoint) error_of_call(mpnd_endpoint_close(endpoint));
  if (completions) mpnd_queue_destroy(completions);
  endpoint = NULL;
  completions = NULL;
}

mpnd_status await(mpnd_request operation, mpnd_event* event) {
  mpnd_status status;
  while ((status = mpnd_wait(endpoint, operation, TURN_NS, event)) == MPND_ERR_TIMEOUT)
    opal_progress();
  return status;
}

bool should_retry(mpnd_status status) {
  if (OPAL_LIKELY(status != MPND_ERR_RETRY)) return false;
  opal_progress();
  return true;
}

SLOW_PATH int report(mpnd_status status, const char* cause) {
  /* One death can fail thousands of operations. */
  static _Thread_local char last_told[256];
  if (strncmp(last_told, cause, sizeof last_told - 1) != 0) opal_output(0, "millpond: %s", cause);
  snprintf(last_told, sizeof last_told, "%s", cause);

  if (status == MPND_ERR_MEMORY || status == MPND_ERR_LIMIT) return MPI_ERR_NO_MEM;
  return status == MPND_ERR_ARGUMENT ? MPI_ERR_BUFFER : MPI_ERR_OTHER;
}

int error_of_call(mpnd_status status) {
  if (OPAL_LIKELY(status >= 0)) return MPI_SUCCESS;
  return status == MPND_ERR_TRUNCATED ? MPI_ERR_TRUNCATE : report(status, mpnd_last_error());
}

SLOW_PATH static int report_event(const mpnd_event* event) {
  mpnd_peer_info peer = {.size = sizeof peer};
  const bool lost = mpnd_peer_query(endpoint, event->peer, &peer) >= 0 && peer.status < 0;
  char cause[sizeof peer.detail + 64];
  snprintf(cause, sizeof cause, "a %s failed: %s", mpnd_operation_name(event->operation),
           lost ? peer.detail : mpnd_status_name(event->status));
  return report(event->status, cause);
}

int error_of_event(const mpnd_event* event) {
  if (OPAL_LIKELY(event->status == MPND_OK) || event->status == MPND_ERR_CANCELLED) {
    return MPI_SUCCESS;
  }
  return event->status == MPND_ERR_TRUNCATED ? MPI_ERR_TRUNCATE : report_event(event);
}
