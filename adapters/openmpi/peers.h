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

/* Open MPI gives us a pointer in each process. It holds the peer plus one. */
#define PEER_SLOT(process) ((process)->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_PML])

static inline bool is_met(const ompi_proc_t* process) { return PEER_SLOT(process) != NULL; }

static inline mpnd_peer peer_of(const ompi_proc_t* process) {
  return (mpnd_peer)((uintptr_t)PEER_SLOT(process) - 1);
}

/* The peer for a rank of the communicator's remote group, or for MPI_ANY_SOURCE. */
static inline int find_peer(ompi_communicator_t* comm, int rank, mpnd_peer* peer) {
  *peer = MPND_ANY_PEER;
  if (rank == MPI_ANY_SOURCE) return MPI_SUCCESS;
  ompi_proc_t* process = ompi_comm_peer_lookup(comm, rank);
  const int error = OPAL_LIKELY(is_met(process)) ? MPI_SUCCESS : meet(process);
  *peer = peer_of(process);
  return error;
}

#endif
