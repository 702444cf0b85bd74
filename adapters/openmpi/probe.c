/* Probes and matched probes. */
#include "calls.h"
#include "ompi/message/message.h"
#include "wildcards.h"

/* Looks once. Unless `claimed` is null, claims what it finds. */
static int look(envelope label, int* found, mpnd_message* claimed, ompi_status_public_t* status) {
  *found = false;
  mpnd_peer peer;
  const int error = find_peer(label.comm, label.rank, &peer);
  if (error) return error;
  mpnd_event event;
  const mpnd_status outcome =
      mpnd_probe(endpoint, peer, tag_of(&label), ignore_of(&label), 0, &event, claimed);
  if (outcome == MPND_ERR_TIMEOUT) {
    const int death = label.rank == MPI_ANY_SOURCE ? check_for_deaths(label.comm) : MPI_SUCCESS;
    opal_progress();
    return death;
  }
  *found = outcome == MPND_OK;
  if (*found && status != MPI_STATUS_IGNORE) describe(&event, status);
  return error_of_call(outcome);
}

int pml_iprobe(int rank, int tag, ompi_communicator_t* comm, int* found,
               ompi_status_public_t* status) {
  return look((envelope){comm, rank, tag}, found, NULL, status);
}

int pml_improbe(int rank, int tag, ompi_communicator_t* comm, int* found, ompi_message_t** handle,
                ompi_status_public_t* status) {
  *handle = MPI_MESSAGE_NULL;
  ompi_message_t* message = ompi_message_alloc(); /* First, since a claim cannot be undone. */
  if (!message) return MPI_ERR_NO_MEM;
  mpnd_message claimed = 0;
  const int error = look((envelope){comm, rank, tag}, found, &claimed, status);
  if (!*found) {
    ompi_message_return(message);
    return error;
  }
  OBJ_RETAIN(comm);
  message->comm = comm;
  message->req_ptr = (void*)(uintptr_t)claimed;
  *handle = message;
  return MPI_SUCCESS;
}

int pml_probe(int rank, int tag, ompi_communicator_t* comm, ompi_status_public_t* status) {
  int found = false, error = MPI_SUCCESS;
  while (!found && !error) error = pml_iprobe(rank, tag, comm, &found, status);
  return error;
}

int pml_mprobe(int rank, int tag, ompi_communicator_t* comm, ompi_message_t** handle,
               ompi_status_public_t* status) {
  int found = false, error = MPI_SUCCESS;
  while (!found && !error) error = pml_improbe(rank, tag, comm, &found, handle, status);
  return error;
}
