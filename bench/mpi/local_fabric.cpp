// Lets Open MPI run on libfabric's shm provider, which it otherwise refuses even on one host, by
// taking out of its hints where peers may be. This definition comes before libfabric's own.
#include <dlfcn.h>
#include <rdma/fabric.h>

[[gnu::visibility("default")]] int fi_getinfo(uint32_t version, const char* node,
                                              const char* service, uint64_t flags,
                                              const fi_info* hints, fi_info** info) {
  if (hints != nullptr) const_cast<fi_info*>(hints)->caps &= ~(FI_LOCAL_COMM | FI_REMOTE_COMM);
  void* theirs = dlsym(dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD), "fi_getinfo");
  return reinterpret_cast<decltype(&fi_getinfo)>(theirs)(version, node, service, flags, hints,
                                                         info);
}
