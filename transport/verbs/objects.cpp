#include "transport/verbs/objects.hpp"

#include <sys/resource.h>

#include "runtime/base/system.hpp"

namespace mpnd::verbs {

void raise_verbs_errno(std::string_view action) {
  const int error = errno;
  const uint64_t locked = limit_on(RLIMIT_MEMLOCK);
  if ((error == ENOMEM || error == EPERM) && locked != UINT64_MAX) {
    raise(MPND_ERR_LIMIT,
          "{}: out of locked memory; ulimit -l is {}, and an endpoint needs 4096 and what it "
          "sends from, so make it unlimited",
          action, locked / 1024);
  }
  errno = error;
  raise_errno(action);
}

ConnectionId new_id(rdma_event_channel* events, void* context) {
  rdma_cm_id* id = nullptr;
  check(rdma_create_id(events, &id, context, RDMA_PS_TCP), "rdma_create_id");
  return ConnectionId(id);
}

}  // namespace mpnd::verbs
