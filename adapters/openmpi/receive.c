/* Receives. */
#include "calls.h"
#include "ompi/message/message.h"
#include "wildcards.h"

/* Returns an MPI error. */
static int post(const envelope* label, payload* data, const mpnd_options* options,
                mpnd_request* operation) {
  mpnd_peer peer;
  const int error = find_peer(label->comm, label->rank, &peer);
  if (error) return error;
  mpnd_status status = stage_for_receive(data);
  if (status >= 0) {
    status = mpnd_irecv(endpoint, peer, tag_of(label), ignore_of(label), data->bytes, data->length,
                        options, operation);
  }
  return error_of_call(status);
}

static mpnd_options reporting_to(request* self) {
  return (mpnd_options){.size = sizeof(mpnd_options), .context = self, .queue = completions};
}

/* Gives the program a new request, unless it failed to start. */
static int hand_out(request* self, int error, ompi_request_t** handle) {
  *handle = error ? MPI_REQUEST_NULL : &self->super;
  if (OPAL_UNLIKELY(error)) abandon(self);
  return error;
}

static int start_receive(request* self) {
  if (self->label.rank == MPI_ANY_SOURCE) watch(self);
  const mpnd_options options = reporting_to(self);
  return post(&self->label, &self->data, &options, &self->operation);
}

int pml_irecv_init(void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                   ompi_communicator_t* comm, ompi_request_t** handle) {
  return new_persistent_request((envelope){comm, rank, tag}, payload_of(buffer, count, datatype),
                                start_receive, handle);
}

FAST_PATH int pml_irecv(void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                        ompi_communicator_t* comm, ompi_request_t** handle) {
  request* self = new_request((envelope){comm, rank, tag}, payload_of(buffer, count, datatype));
  return self ? hand_out(self, start_receive(self), handle) : MPI_ERR_NO_MEM;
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
  int error = post(&(envelope){comm, rank, tag}, &data, NULL, &operation);
  if (!error) error = error_of_call(await(operation, &event));
  unstage(&data, kept_of(&event, data.length));
  if (status != MPI_STATUS_IGNORE) describe(&event, data.length, status);
  return error;
}

int pml_imrecv(void* buffer, size_t count, ompi_datatype_t* datatype, ompi_message_t** message,
               ompi_request_t** handle) {
  request* self = new_request((envelope){(*message)->comm}, payload_of(buffer, count, datatype));
  if (!self) return MPI_ERR_NO_MEM;
  const mpnd_options options = reporting_to(self);
  mpnd_status status = stage_for_receive(&self->data);
  if (status >= 0) {
    status = mpnd_irecv_claimed(endpoint, (uintptr_t)(*message)->req_ptr, self->data.bytes,
                                self->data.length, &options, &self->operation);
  }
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
