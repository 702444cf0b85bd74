#include "request.h"

#include "ompi/mca/pml/base/pml_base_bsend.h"
#include "wildcards.h"

enum { EVENTS_PER_ROUND = 64, REQUESTS_PER_CHUNK = 256, CACHE_LINE = 64, NO_LIMIT = -1 };

static opal_free_list_t requests;

static void let_go(request* self) {
  if (OPAL_THREAD_ADD_FETCH32(&self->holders, -1) > 0) return;
  OMPI_REQUEST_FINI(&self->super);
  if (OPAL_UNLIKELY(self->duties)) {
    if (self->duties & HAS_GAPS) OBJ_RELEASE(self->data.gaps);
    if (self->duties & IS_ATTACHED) mca_pml_base_bsend_request_free(self->data.bytes);
  }
  OBJ_RELEASE(self->super.req_mpi_object.comm);
  opal_free_list_return(&requests, &self->super.super);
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

/* Sets what never changes. */
static void construct_request(ompi_request_t* handle) {
  handle->req_type = OMPI_REQUEST_PML;
  handle->req_start = start_persistent;
  handle->req_free = free_request;
  handle->req_cancel = cancel_request;
}

static OBJ_CLASS_INSTANCE(request, ompi_request_t, construct_request, NULL);

int create_requests(void) {
  OBJ_CONSTRUCT(&requests, opal_free_list_t);
  return opal_free_list_init(&requests, sizeof(request), CACHE_LINE, OBJ_CLASS(request), 0, 0, 0,
                             NO_LIMIT, REQUESTS_PER_CHUNK, NULL, 0, NULL, NULL, NULL);
}

void destroy_requests(void) { OBJ_DESTRUCT(&requests); }

static void activate(request* self) {
  self->super.req_complete = REQUEST_PENDING;
  self->super.req_state = OMPI_REQUEST_ACTIVE;
  self->super.req_status.MPI_ERROR = MPI_SUCCESS;
  self->super.req_status._cancelled = false;
}

static void end_operation(request* self, size_t received) {
  if (OPAL_LIKELY(!self->duties)) return;
  if (self->duties & HAS_GAPS) unstage(&self->data, received);
  if (self->duties & IS_WATCHED) unwatch(self);
}

/* Gives up the share of an operation that never started. */
static void deactivate(request* self) {
  end_operation(self, 0);
  self->super.req_complete = REQUEST_COMPLETED;
  self->super.req_state = OMPI_REQUEST_INACTIVE;
  let_go(self);
}

request* new_request(ompi_communicator_t* comm, const payload* data) {
  request* self = (request*)opal_free_list_get(&requests);
  if (OPAL_UNLIKELY(!self)) return NULL;
  OMPI_REQUEST_INIT(&self->super, false);
  activate(self);
  self->holders = 2;
  self->duties = data->gaps ? HAS_GAPS : 0;
  self->super.req_mpi_object.comm = comm;
  OBJ_RETAIN(comm);
  if (OPAL_UNLIKELY(data->gaps)) {
    self->data = *data;
    OBJ_RETAIN(data->gaps);
  }
  return self;
}

void abandon(request* self) {
  deactivate(self);
  let_go(self);
}

int new_persistent_request(envelope label, payload data, starter start, ompi_request_t** handle) {
  request* self = new_request(label.comm, &data);
  if (!self) return MPI_ERR_NO_MEM;
  self->super.req_persistent = true;
  self->operation = MPND_NO_REQUEST;
  self->data = data;
  self->label = label;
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
  describe(event, status);
  status->MPI_ERROR = error_of_event(event);
  finish(self, event->operation == MPND_OP_RECEIVE ? status->_ucount : 0);
}

FAST_PATH OUT_OF_LINE int progress(void) {
  mpnd_event events[EVENTS_PER_ROUND];
  size_t count = 0;
  const mpnd_status status =
      mpnd_wait_queue(endpoint, completions, 0, EVENTS_PER_ROUND, events, &count);
  if (status != MPND_ERR_TIMEOUT) error_of_call(status);
  for (size_t index = 0; index < count; ++index) take_event(&events[index]);
  return (int)count;
}
