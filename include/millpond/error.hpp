// How the C++ layer reports failure, and how it owns the C API's handles.
#pragma once

#include <millpond/status.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace millpond {

class Error : public std::runtime_error {
 public:
  Error(mpnd_status status, const std::string& cause) : runtime_error(cause), status_(status) {}
  [[nodiscard]] mpnd_status status() const noexcept { return status_; }

 private:
  mpnd_status status_;
};

/// Throws if `status` is a failure, and otherwise returns it.
inline mpnd_status check(mpnd_status status) {
  if (status < 0) [[unlikely]] {
    throw Error(status, mpnd_last_error());
  }
  return status;
}

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { Destroy(handle); }
};

/// Owns a C handle, and passes it to `Destroy` in the end.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

}  // namespace millpond
