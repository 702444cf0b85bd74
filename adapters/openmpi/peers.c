#include "peers.h"

#include "opal/mca/pmix/pmix.h"

int publish_address(void) {
  mpnd_address address;
  int error = error_of_call(mpnd_endpoint_address(endpoint, &address));
  if (error) return error;
  OPAL_MODEX_SEND(error, OPAL_PMIX_GLOBAL, &mca_pml_millpond_component.pmlm_version, &address,
                  sizeof address);
  return error;
}

/* Threads that race here get the same peer. */
SLOW_PATH int meet(ompi_proc_t* process) {
  void* address = NULL;
  size_t length = 0;
  int error = OMPI_SUCCESS;
  OPAL_MODEX_RECV(error, &mca_pml_millpond_component.pmlm_version, &process->super.proc_name,
                  &address, &length);
  mpnd_peer peer = 0;
  if (error || length != sizeof(mpnd_address)) {
    opal_output(0, "millpond: process %s has published no address; give it --mca pml millpond too",
                OPAL_NAME_PRINT(process->super.proc_name));
    error = MPI_ERR_OTHER;
  } else {
    error = error_of_call(mpnd_peer_add(endpoint, address, &peer));
  }
  if (!error) PEER_SLOT(process) = (void*)((uintptr_t)peer + 1);
  free(address);
  return error;
}
