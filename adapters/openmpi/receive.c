/* Receives. */
#include "calls.h"
#include "ompi/message/message.h"
#include "wildcards.h"

/* Returns an MPI error. The payload is staged already. */
static int post(const envelope* label, const payload* data, const mpnd_options* options,
                mpnd_request* operation) {
  mpnd_peer peer;
  const int error = find_peer(label->comm, label->rank, &peer);
  if (error) return error;
  return error_of_call(mpnd_irecv(endpoint, peer, tag_of(label), ignore_of(label), data->bytes,
                                  data->length, options, operation));
}

static mpnd_options reporting_to(request* self) {
  return (mpnd_options){.size = sizeof(mpnd_options), .context = self, .queue = completions};
}

static int post_for(request* self, const envelope* label, const payload* data) {
  if (OPAL_UNLIKELY(label->rank == MPI_ANY_SOURCE)) watch(self);
  const mpnd_options options = reporting_to(self);
  return post(label, data, &options, &self->operation);
}

static int start_receive(request* self) {
  const int error = error_of_call(stage_for_receive(&self->data));
  return error ? error : post_for(self, &self->label, &self->data);
}

int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** handle) {
  return new_persistent_request((envelope){comm, rank, tag}, payload_of(buffer, count, datatype),
                                start_receive, handle);
}

/* Stages the payload, and makes a request that will unstage it. Null if memory is short. */
static request* new_receive(ompi_communicator_t* comm, payload* data) {
  if (error_of_call(stage_for_receive(data))) return NULL;
  request* self = new_request(comm, data);
  if (OPAL_UNLIKELY(!self)) unstage(data, 0);
  return self;
}

/* Gives the program a new request, unless it failed to start. */
static int hand_out(request* self, int error, ompi_request_t** handle) {
  *handle = error ? MPI_REQUEST_NULL : &self->super;
  if (OPAL_UNLIKELY(error)) abandon(self);
  return error;
}

FAST_PATH int pml_irecv(void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                        ompi_communicator_t* comm, ompi_request_t** handle) {
  payload data = payload_of(buffer, count, datatype);
  request* self = new_receive(comm, &data);
  if (OPAL_UNLIKELY(!self)) return MPI_ERR_NO_MEM;
  return hand_out(self, post_for(self, &(envelope){comm, rank, tag}, &data), handle);
}

static int wait_and_free(ompi_request_t* handle, ompi_status_public_t* status) {
  const int error = ompi_request_wait(&handle, status);
  if (error) ompi_request_free(&handle); /* A wait frees only those that succeed. */
  return error;
}

/* Needs no MPI request, unless one has to be watched. */
FAST_PATH int pml_recv(void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                       ompi_communicator_t* comm, ompi_status_public_t* status) {
  if (rank == MPI_ANY_SOURCE) {
    ompi_request_t* handle = NULL;
    const int error = pml_irecv(buffer, count, datatype, rank, tag, comm, &handle);
    return error ? error : wait_and_free(handle, status);
  }
  payload data = payload_of(buffer, count, datatype);
  mpnd_request operation;
  mpnd_event event = {0};
  int error = error_of_call(stage_for_receive(&data));
  if (!error) error = post(&(envelope){comm, rank, tag}, &data, NULL, &operation);
  if (!error) error = error_of_call(await(operation, &event));
  unstage(&data, kept_of(&event));
  if (status != MPI_STATUS_IGNORE) describe(&event, status);
  return error;
}

int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* datatype, ompi_message_t** message,
               ompi_request_t** handle) {
  payload data = payload_of(buffer, count, datatype);
  request* self = new_receive((*message)->comm, &data);
  if (!self) return MPI_ERR_NO_MEM;
  const mpnd_options options = reporting_to(self);
  const mpnd_status status =
      mpnd_irecv_claimed(endpoint, (uintptr_t)(*message)->req_ptr, data.bytes, data.length,
                         &options, &self->operation);
  const int error = hand_out(self, error_of_call(status), handle);
  if (error) return error;
  OBJ_RELEASE((*message)->comm);
  ompi_message_return(*message);
  *message = MPI_MESSAGE_NULL;
  return MPI_SUCCESS;
}

int pml_mrecv(void* buffer, size_t count, ompi_datatype_t* datatype, ompi_message_t** message,
              ompi_status_public_t* status) {
  ompi_request_t* handle = NULL;
  const int error = pml_imrecv(buffer, count, datatype, message, &handle);
  return error ? error : wait_and_free(handle, status);
}
