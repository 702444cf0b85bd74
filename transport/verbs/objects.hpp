// Owners for the objects of libibverbs and librdmacm, and their ways of failing.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <millpond/error.hpp>

#include "runtime/base/status.hpp"

namespace mpnd::verbs {

using Context = millpond::Owned<ibv_context*, ibv_close_device>;
using Domain = millpond::Owned<ibv_pd*, ibv_dealloc_pd>;
using MemoryRegion = millpond::Owned<ibv_mr*, ibv_dereg_mr>;
using CompletionChannel = millpond::Owned<ibv_comp_channel*, ibv_destroy_comp_channel>;
using CompletionQueue = millpond::Owned<ibv_cq*, ibv_destroy_cq>;
using SharedReceiveQueue = millpond::Owned<ibv_srq*, ibv_destroy_srq>;
using QueuePair = millpond::Owned<ibv_qp*, ibv_destroy_qp>;
using EventChannel = millpond::Owned<rdma_event_channel*, rdma_destroy_event_channel>;
using ConnectionId = millpond::Owned<rdma_cm_id*, rdma_destroy_id>;

/// As raise_errno(). All that a device holds is locked memory, so that is the limit to name.
[[noreturn]] void raise_verbs_errno(std::string_view action);

/// For the calls that return an object, or else null with errno set.
template <class Object>
Object* made(Object* object, const char* action) {
  if (object == nullptr) raise_verbs_errno(action);
  return object;
}

/// For those that return 0, or else an error number or -1.
inline void check(int result, const char* action) {
  if (result > 0) errno = result;
  if (result != 0) raise_verbs_errno(action);
}

ConnectionId new_id(rdma_event_channel* events, void* context);

}  // namespace mpnd::verbs
