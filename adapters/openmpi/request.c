#include "request.h"

#include "ompi/mca/pml/base/pml_base_bsend.h"
#include "wildcards.h"

enum { EVENTS_PER_ROUND = 64 };

static mpnd_pool requests;

static void let_go(request* self) {
  if (OPAL_THREAD_ADD_FETCH32(&self->holders, -1) > 0) return;
  OMPI_REQUEST_FINI(&self->super);
  if (OPAL_UNLIKELY(self->data.gaps)) OBJ_RELEASE(self->data.gaps);
  if (OPAL_UNLIKELY(self->attached)) mca_pml_base_bsend_request_free(self->data.bytes);
  OBJ_RELEASE(self->label.comm);
  mpnd_pool_put(requests, self);
}

FAST_PATH static int free_request(ompi_request_t** handle) {
  let_go((request*)*handle);
  *handle = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

/* If it is too late, the operation ends as usual, which is all that MPI asks. */
static int cancel_request(ompi_request_t* handle, int complete) {
  (void)complete;
  mpnd_cancel(endpoint, ((request*)handle)->operation);
  return MPI_SUCCESS;
}

/* Runs once for each object of the pool, and sets what never changes. */
static int construct_request(void* context, void* object) {
  (void)context;
  ompi_request_t* handle = object;
  OBJ_CONSTRUCT(handle, ompi_request_t);
  handle->req_type = OMPI_REQUEST_PML;
  handle->req_start = start_persistent;
  handle->req_free = free_request;
  handle->req_cancel = cancel_request;
  return 0;
}

mpnd_status create_request_pool(void) {
  const mpnd_pool_attributes attributes = {.size = sizeof attributes,
                                           .purpose = "MPI requests",
                                           .chunk_bytes = 64 << 10,
                                           .flags = MPND_POOL_NO_LEAK_REPORT,
                                           .construct = construct_request};
  return mpnd_pool_create(sizeof(request), &attributes, &requests);
}

void destroy_request_pool(void) {
  if (requests) mpnd_pool_destroy(requests);
  requests = NULL;
}

static void activate(request* self) {
  self->super.req_complete = REQUEST_PENDING;
  self->super.req_state = OMPI_REQUEST_ACTIVE;
  self->super.req_status.MPI_ERROR = MPI_SUCCESS;
  self->super.req_status._cancelled = false;
}

static void end_operation(request* self, size_t received) {
  unstage(&self->data, received);
  if (self->watched) unwatch(self);
}

/* Gives up the share of an operation that never started. */
static void deactivate(request* self) {
  end_operation(self, 0);
  self->super.req_complete = REQUEST_COMPLETED;
  self->super.req_state = OMPI_REQUEST_INACTIVE;
  let_go(self);
}

request* new_request(envelope label, payload data) {
  void* object = NULL;
  if (error_of_call(mpnd_pool_get(requests, &object))) return NULL;
  request* self = object;
  OMPI_REQUEST_INIT(&self->super, false);
  self->super.req_mpi_object.comm = label.comm;
  self->label = label;
  self->data = data;
  self->holders = 2;
  self->attached = self->watched = false;
  activate(self);
  OBJ_RETAIN(label.comm);
  if (OPAL_UNLIKELY(data.gaps)) OBJ_RETAIN(data.gaps);
  return self;
}

void abandon(request* self) {
  deactivate(self);
  let_go(self);
}

int new_persistent_request(envelope label, payload data, starter start, ompi_request_t** handle) {
  request* self = new_request(label, data);
  if (!self) return MPI_ERR_NO_MEM;
  self->super.req_persistent = true;
  self->operation = MPND_NO_REQUEST;
  self->start = start;
  *handle = &self->super;
  deactivate(self);
  return MPI_SUCCESS;
}

int start_persistent(size_t count, ompi_request_t** handles) {
  for (size_t index = 0; index < count; ++index) {
    if (!handles[index] || handles[index]->req_type != OMPI_REQUEST_PML) continue;
    request* self = (request*)handles[index];
    OPAL_THREAD_ADD_FETCH32(&self->holders, 1);
    activate(self);
    const int error = self->start(self);
    if (error) {
      deactivate(self);
      return error;
    }
  }
  return MPI_SUCCESS;
}

void finish(request* self, size_t received) {
  end_operation(self, received);
  ompi_request_complete(&self->super, true);
  let_go(self);
}

static void take_event(const mpnd_event* event) {
  request* self = event->context;
  ompi_status_public_t* status = &self->super.req_status;
  describe(event, self->data.length, status);
  status->MPI_ERROR = error_of_event(event);
  finish(self, event->operation == MPND_OP_RECEIVE ? status->_ucount : 0);
}

FAST_PATH int progress(void) {
  mpnd_event events[EVENTS_PER_ROUND];
  size_t count = 0;
  const mpnd_status status =
      mpnd_wait_queue(endpoint, completions, 0, EVENTS_PER_ROUND, events, &count);
  if (status != MPND_ERR_TIMEOUT) error_of_call(status);
  for (size_t index = 0; index < count; ++index) take_event(&events[index]);
  return (int)count;
}
