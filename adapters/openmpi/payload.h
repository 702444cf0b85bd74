/* A buffer, count and datatype, as the run of bytes that millpond moves. Data with gaps is staged
 * in a pooled buffer, through Open MPI's convertor. */
#ifndef PML_MILLPOND_PAYLOAD_H
#define PML_MILLPOND_PAYLOAD_H

#include "endpoint.h"
#include "ompi/datatype/ompi_datatype.h"

typedef struct payload {
  void* bytes; /* For data with gaps: null unless it is staged. */
  size_t length;
  ompi_datatype_t* gaps; /* The datatype if it has gaps, or else null. */
  void* origin;
} payload;

static inline payload payload_of(const void* buffer, size_t count, ompi_datatype_t* datatype) {
  const opal_datatype_t* type = &datatype->super;
  const size_t length = count * type->size;
  const int needed = count == 1 ? OPAL_DATATYPE_FLAG_CONTIGUOUS : OPAL_DATATYPE_FLAG_NO_GAPS;
  if (OPAL_LIKELY(type->flags & needed) || length == 0) {
    return (payload){(void*)((uintptr_t)buffer + type->true_lb), length};
  }
  return (payload){NULL, length, datatype, (void*)buffer};
}

/* Copies the data to `length` bytes at `to`. */
void pack(const payload* data, void* to);

/* Makes `bytes` ready to be sent or received into. */
mpnd_status stage_for_send(payload* data);
mpnd_status stage_for_receive(payload* data);

/* Ends either: moves the first `received` bytes to their places, and gives the buffer back. */
void unstage(payload* data, size_t received);

#endif
