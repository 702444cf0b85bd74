/* Addresses travel through Open MPI's exchange. Each is fetched when its process is first named, so
 * that start-up and memory do not grow with the job. */
#ifndef PML_MILLPOND_PEERS_H
#define PML_MILLPOND_PEERS_H

#include "endpoint.h"
#include "ompi/communicator/communicator.h"
#include "ompi/mca/pml/pml.h"

/* Its name is the key of our addresses in the exchange. */
OMPI_MODULE_DECLSPEC extern mca_pml_base_component_t mca_pml_millpond_component;

int publish_address(void);

/* Fetches the process's address, and remembers its peer. */
int meet(ompi_proc_t* process);

/* The peer for a rank of the communicator's remote group, or for MPI_ANY_SOURCE. */
static inline int find_peer(ompi_communicator_t* comm, int rank, mpnd_peer* peer) {
  *peer = MPND_ANY_PEER;
  if (rank == MPI_ANY_SOURCE) return MPI_SUCCESS;
  ompi_proc_t* process = ompi_comm_peer_lookup(comm, rank);
  void** slot = &process->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_PML]; /* The peer plus one. */
  const int error = OPAL_LIKELY(*slot != NULL) ? MPI_SUCCESS : meet(process);
  *peer = (mpnd_peer)((uintptr_t)*slot - 1);
  return error;
}

#endif
