#include "transport/verbs/objects.hpp"

#include <sys/resource.h>

namespace mpnd::verbs {

void raise_verbs_errno(std::string_view action) {
  const int error = errno;
  rlimit locked{};
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
      locked.rlim_cur != RLIM_INFINITY) {
    raise(MPND_ERR_LIMIT,
          "{}: out of locked memory; ulimit -l is {}, and an endpoint needs 4096 and what it "
          "sends from, so make it unlimited",
          action, locked.rlim_cur / 1024);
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
