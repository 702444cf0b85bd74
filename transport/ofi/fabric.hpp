// Owners for libfabric's objects, and its errors as ours.
#pragma once

#include <fmt/core.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <millpond/error.hpp>
#include <string_view>

#include "runtime/base/system.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_disable();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_enable();

namespace mpnd::ofi {

/// The TCP provider of 1.17 leaks a little with each endpoint and connection. While one of these
/// lives, a host's LeakSanitizer overlooks what the thread allocates.
struct LeakyCall {
  LeakyCall() noexcept {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  LeakyCall(const LeakyCall&) = delete;
  ~LeakyCall() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

/// The TCP provider of 1.17. Later versions call it tcp, and have mended much.
inline bool is_net_provider(const fi_info& info) {
  return std::string_view(info.fabric_attr->prov_name) == "net";
}

struct Closer {
  void operator()(auto* object) const noexcept { fi_close(&object->fid); }
  void operator()(fi_info* info) const noexcept { fi_freeinfo(info); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Closer>;

/// Providers report that under other errors, having closed the few that they did get.
inline bool is_short_of_descriptors() noexcept {
  std::array<int, 8> spare{};
  for (int& each : spare) each = eventfd(0, EFD_CLOEXEC);
  const bool short_of_them = spare.back() < 0 && errno == EMFILE;
  for (const int each : spare) {
    if (each >= 0) close(each);
  }
  return short_of_them;
}

/// Throws if the libfabric function `call` failed, naming the limit that may be the cause.
inline void check(ssize_t result, const char* call) {
  if (result >= 0) return;
  if (is_short_of_descriptors()) result = -FI_EMFILE;
  const std::string cause = fmt::format("{}: {}", call, fi_strerror(static_cast<int>(-result)));
  const bool files = result == -FI_EMFILE;
  const uint64_t limit = limit_on(files ? RLIMIT_NOFILE : RLIMIT_MEMLOCK);
  if ((files || result == -FI_ENOMEM) && limit != UINT64_MAX) {
    throw millpond::Error(MPND_ERR_LIMIT,
                          fmt::format("{} (ulimit {} is {}; raise it)", cause, files ? "-n" : "-l",
                                      limit / (files ? 1 : 1024)));
  }
  throw millpond::Error(MPND_ERR_SYSTEM, cause);
}

/// Takes the object that `open(&object)` makes.
template <class Object>
Owned<Object> opened(const char* call, auto&& open) {
  Object* object = nullptr;
  check(open(&object), call);
  return Owned<Object>(object);
}

}  // namespace mpnd::ofi
