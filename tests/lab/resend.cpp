// Preloaded, this has every queue pair repeat a lost packet after 16 ms. libfabric has no setting
// for that, and keeps rdma_cm's two seconds, in which a lossy link carries a megabyte a half
// minute.
#include <dlfcn.h>
#include <infiniband/verbs.h>

extern "C" [[gnu::visibility("default")]] int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr,
                                                            int attr_mask) {
  static const auto real = reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, __func__));
  if ((attr_mask & IBV_QP_TIMEOUT) != 0) attr->timeout = 12;  // 4096 ns times this power of two.
  return real(qp, attr, attr_mask);
}
