/* Sends. Most finish in the call, so a request is made only for one that has not. */
#include "calls.h"
#include "ompi/mca/pml/base/pml_base_bsend.h"
#include "request.h"

/* Unless the send is under way, `operation` is MPND_NO_REQUEST and the payload is not staged. */
static int begin_unbuffered(const envelope* label, payload* data, mca_pml_base_send_mode_t mode,
                            mpnd_request* operation) {
  *operation = MPND_NO_REQUEST;
  mpnd_peer peer;
  const int error = find_peer(label->comm, label->rank, &peer);
  if (error) return error;
  const mpnd_options options = {
      .size = sizeof options,
      .flags = MPND_WITH_DATA | (mode == MCA_PML_BASE_SEND_SYNCHRONOUS ? MPND_SYNCHRONOUS : 0),
      .data = (uint64_t)ompi_comm_rank(label->comm)};
  mpnd_status status = stage_for_send(data);
  if (status < 0) return error_of_call(status);
  do {
    status =
        mpnd_isend(endpoint, peer, tag_of(label), data->bytes, data->length, &options, operation);
  } while (should_retry(status));
  if (status != MPND_PENDING) unstage(data, 0);
  /* Programs have come to expect that a send to oneself completes its receive at once. */
  if (OPAL_UNLIKELY(label->rank == ompi_comm_rank(label->comm)) && status == MPND_OK) progress();
  return error_of_call(status);
}

OUT_OF_LINE static int await_send(mpnd_request operation, payload data) {
  const int error = error_of_call(await(operation, NULL));
  unstage(&data, 0);
  progress(); /* Requests that ended meanwhile, such as the receive of a send to oneself. */
  return error;
}

/* Has the send finish the request. It cannot be undone, so if the queue is full we wait. */
OUT_OF_LINE static void follow(request* self, mpnd_request operation) {
  self->operation = operation;
  if (mpnd_report_to(endpoint, operation, completions, self) == MPND_OK) return;
  self->super.req_status.MPI_ERROR = error_of_call(await(operation, NULL));
  finish(self, 0);
}

/* Sends a copy in the attached buffer, under a request that nobody waits for. */
SLOW_PATH static int send_buffered(envelope label, payload data) {
  payload copy = {NULL, data.length};
  request* carrier = new_request(label.comm, &copy);
  if (!carrier) return MPI_ERR_NO_MEM;
  /* An allocation that fails makes progress, which may free some room. */
  for (int attempt = 0; attempt < 2 && !copy.bytes && copy.length > 0; ++attempt) {
    copy.bytes = mca_pml_base_bsend_request_alloc_buf(copy.length);
  }
  carrier->data = copy;
  carrier->duties = copy.bytes ? IS_ATTACHED : 0;
  int error = MPI_ERR_BUFFER;
  mpnd_request operation = MPND_NO_REQUEST;
  if (copy.bytes || copy.length == 0) {
    pack(&data, copy.bytes);
    error = begin_unbuffered(&label, &copy, MCA_PML_BASE_SEND_STANDARD, &operation);
  }
  if (operation == MPND_NO_REQUEST) {
    abandon(carrier);
    return error;
  }
  follow(carrier, operation);
  return ompi_request_free(&(ompi_request_t*){&carrier->super});
}

/* As begin_unbuffered, in any mode. A ready send is a standard one. */
static int begin_send(const envelope* label, payload* data, mca_pml_base_send_mode_t mode,
                      mpnd_request* operation) {
  if (OPAL_LIKELY(mode != MCA_PML_BASE_SEND_BUFFERED)) {
    return begin_unbuffered(label, data, mode, operation);
  }
  *operation = MPND_NO_REQUEST;
  return send_buffered(*label, *data);
}

FAST_PATH int pml_send(const void* buffer, size_t count, ompi_datatype_t* datatype, int rank,
                       int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t* comm) {
  payload data = payload_of(buffer, count, datatype);
  mpnd_request operation;
  const int error = begin_send(&(envelope){comm, rank, tag}, &data, mode, &operation);
  return operation == MPND_NO_REQUEST ? error : await_send(operation, data);
}

FAST_PATH int pml_isend(const void* buffer, size_t count, ompi_datatype_t* datatype, int rank,
                        int tag, mca_pml_base_send_mode_t mode, ompi_communicator_t* comm,
                        ompi_request_t** handle) {
  const envelope label = {comm, rank, tag};
  payload data = payload_of(buffer, count, datatype);
  mpnd_request operation;
  const int error = begin_send(&label, &data, mode, &operation);
  *handle = &ompi_request_empty; /* Open MPI's request that is always complete. */
  if (OPAL_LIKELY(operation == MPND_NO_REQUEST)) return error;
  request* self = new_request(comm, &data);
  if (!self) return await_send(operation, data);
  *handle = &self->super;
  follow(self, operation);
  return MPI_SUCCESS;
}

FAST_PATH static int start_send(request* self) {
  /* One-sided calls read the status of their sends, even of one that needs no event. */
  self->super.req_status.MPI_SOURCE = ompi_comm_rank(self->label.comm);
  self->super.req_status.MPI_TAG = self->label.tag;
  self->super.req_status._ucount = self->data.length;
  mpnd_request operation;
  const int error = begin_send(&self->label, &self->data, self->mode, &operation);
  if (!error) operation == MPND_NO_REQUEST ? finish(self, 0) : follow(self, operation);
  return error;
}

int pml_isend_init(const void* buffer, size_t count, ompi_datatype_t* datatype, int rank, int tag,
                   mca_pml_base_send_mode_t mode, ompi_communicator_t* comm,
                   ompi_request_t** handle) {
  const int error = new_persistent_request((envelope){comm, rank, tag},
                                           payload_of(buffer, count, datatype), start_send, handle);
  if (!error) ((request*)*handle)->mode = mode;
  return error;
}
