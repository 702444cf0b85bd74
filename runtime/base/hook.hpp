// What the result of a program's hook means.
#pragma once

#include <string>

#include "runtime/base/status.hpp"

namespace mpnd {

/// Raises unless `result` is 0. A hook's MPND_ERR_MEMORY or MPND_ERR_LIMIT keeps its meaning.
/// `pool` is the purpose of the pool that it belongs to, if it does.
inline void check_hook(int result, const char* name, const char* pool = nullptr) {
  if (result == 0) return;
  const std::string whose = pool != nullptr ? fmt::format(" of pool \"{}\"", pool) : "";
  if (result != MPND_ERR_MEMORY && result != MPND_ERR_LIMIT) {
    raise(MPND_ERR_HOOK, "the {} hook{} returned {}", name, whose, result);
  }
  // Such a status usually comes from a call of ours, whose message says more than this can.
  const auto status = static_cast<mpnd_status>(result);
  const std::string cause = mpnd_last_error();
  raise(status, "the {} hook{} returned {}{}{}", name, whose, mpnd_status_name(status),
        cause.empty() ? "" : " after: ", cause);
}

}  // namespace mpnd
