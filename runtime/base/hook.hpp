// What the result of a program's hook means.
#pragma once

#include "runtime/base/status.hpp"

namespace mpnd {

/// Raises unless `result` is 0. A hook's MPND_ERR_MEMORY or MPND_ERR_LIMIT keeps its meaning.
inline void check_hook(int result, const char* name) {
  if (result == 0) return;
  const bool passes = result == MPND_ERR_MEMORY || result == MPND_ERR_LIMIT;
  raise(passes ? static_cast<mpnd_status>(result) : MPND_ERR_HOOK, "the {} hook returned {}", name,
        result);
}

}  // namespace mpnd
