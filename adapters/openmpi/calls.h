/* The calls of Open MPI's point-to-point interface, which ompi/mca/pml/pml.h describes. */
#ifndef PML_MILLPOND_CALLS_H
#define PML_MILLPOND_CALLS_H

#include "peers.h"

/* Declares a function with the type of the module's entry of that name. */
#define DECLARE_CALL(name) __typeof__(*mca_pml.name) name

DECLARE_CALL(pml_send);
DECLARE_CALL(pml_isend);
DECLARE_CALL(pml_isend_init);

DECLARE_CALL(pml_recv);
DECLARE_CALL(pml_irecv);
DECLARE_CALL(pml_irecv_init);
DECLARE_CALL(pml_mrecv);
DECLARE_CALL(pml_imrecv);

DECLARE_CALL(pml_probe);
DECLARE_CALL(pml_iprobe);
DECLARE_CALL(pml_mprobe);
DECLARE_CALL(pml_improbe);

#endif
