/* What Open MPI loads: millpond as its point-to-point messaging layer (PML). It only translates.
 * Matching, protocols and flow control are the library's. docs/openmpi.md is a guide to the files.
 */
#include "calls.h"
#include "ompi/mca/pml/base/base.h"
#include "wildcards.h"

static int add_processes(ompi_proc_t** processes, size_t count) {
  return mca_pml_base_pml_check_selected("millpond", processes, count);
}

/* A peer lasts as long as the endpoint, and a communicator needs no state of ours. */
static int forget_processes(ompi_proc_t** processes, size_t count) {
  (void)processes, (void)count;
  return OMPI_SUCCESS;
}

static int accept_communicator(ompi_communicator_t* comm) {
  (void)comm;
  return OMPI_SUCCESS;
}

static int enable(bool enabled) {
  (void)enabled;
  return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t* comm, int verbosity) {
  (void)comm, (void)verbosity;
  return OMPI_ERR_NOT_SUPPORTED;
}

static mca_pml_base_module_t module = {
    .pml_add_procs = add_processes,
    .pml_del_procs = forget_processes,
    .pml_enable = enable,
    .pml_progress = progress,
    .pml_add_comm = accept_communicator,
    .pml_del_comm = accept_communicator,
    .pml_irecv_init = pml_irecv_init,
    .pml_irecv = pml_irecv,
    .pml_recv = pml_recv,
    .pml_isend_init = pml_isend_init,
    .pml_isend = pml_isend,
    .pml_send = pml_send,
    .pml_iprobe = pml_iprobe,
    .pml_probe = pml_probe,
    .pml_start = start_persistent,
    .pml_improbe = pml_improbe,
    .pml_mprobe = pml_mprobe,
    .pml_imrecv = pml_imrecv,
    .pml_mrecv = pml_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = INT32_MAX,
    .pml_max_tag = INT32_MAX,
};

static int finalize(void) {
  opal_progress_unregister(progress);
  stop_watching();
  close_endpoint();
  destroy_requests();
  return OMPI_SUCCESS;
}

/* Open MPI calls this only if it was asked for millpond by name. */
static mca_pml_base_module_t* initialize(int* priority, bool progress_threads, bool mpi_threads) {
  const int error = create_requests();
  const mpnd_status status = open_endpoint(progress_threads || mpi_threads);
  if (status < 0) opal_output(0, "millpond cannot start: %s", mpnd_last_error());
  if (error || status < 0 || publish_address() != OMPI_SUCCESS) {
    finalize();
    return NULL;
  }
  start_watching();
  *priority = 100;
  return &module;
}

mca_pml_base_component_t mca_pml_millpond_component = {
    .pmlm_version = {MCA_PML_BASE_VERSION_2_0_0, .mca_component_name = "millpond",
                     MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                           OMPI_RELEASE_VERSION)},
    .pmlm_init = initialize,
    .pmlm_finalize = finalize,
};
