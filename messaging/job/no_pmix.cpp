// Stands in for pmix.cpp where PMIx's headers are missing.
#include "messaging/job/launcher.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

std::unique_ptr<Launcher> connect_to_pmix() {
  raise(MPND_ERR_UNAVAILABLE,
        "this millpond was built without PMIx; install its headers and rebuild to join a job");
}

}  // namespace mpnd
