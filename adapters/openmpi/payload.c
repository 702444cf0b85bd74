#include "payload.h"

#include "ompi/proc/proc.h"
#include "opal/datatype/opal_convertor.h"

typedef enum direction { PACK, UNPACK } direction;

OUT_OF_LINE static void convert(payload data, direction way, struct iovec packed) {
  const opal_datatype_t* type = &data.gaps->super;
  opal_convertor_t convertor;
  OBJ_CONSTRUCT(&convertor, opal_convertor_t);
  (way == PACK ? opal_convertor_copy_and_prepare_for_send
               : opal_convertor_copy_and_prepare_for_recv)(ompi_proc_local()->super.proc_convertor,
                                                           type, data.length / type->size,
                                                           data.origin, 0, &convertor);
  uint32_t segments = 1;
  size_t length = packed.iov_len;
  (way == PACK ? opal_convertor_pack : opal_convertor_unpack)(&convertor, &packed, &segments,
                                                              &length);
  OBJ_DESTRUCT(&convertor);
}

void pack(const payload* data, void* to) {
  if (data->gaps) {
    convert(*data, PACK, (struct iovec){to, data->length});
  } else if (data->length > 0) {
    memcpy(to, data->bytes, data->length);
  }
}

mpnd_status stage_for_receive(payload* data) {
  if (OPAL_LIKELY(!data->gaps)) return MPND_OK;
  void* buffer; /* So that the caller's payload can stay in registers. */
  const mpnd_status status = mpnd_buffer_get(data->length, &buffer);
  data->bytes = buffer;
  return status;
}

mpnd_status stage_for_send(payload* data) {
  const mpnd_status status = stage_for_receive(data);
  if (OPAL_UNLIKELY(data->gaps) && status == MPND_OK) pack(data, data->bytes);
  return status;
}

void unstage(payload* data, size_t received) {
  if (OPAL_LIKELY(!data->gaps) || !data->bytes) return;
  if (received > 0) convert(*data, UNPACK, (struct iovec){data->bytes, received});
  mpnd_buffer_put(data->bytes);
  data->bytes = NULL;
}
