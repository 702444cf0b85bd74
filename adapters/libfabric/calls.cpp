#include "adapters/libfabric/calls.hpp"

namespace mpnd::provider {

void refuse(int code, const char* why) {
  // Hosts try many hints in turn, so one that cannot be met is no cause for alarm.
  const fi_log_level level = code == FI_ENODATA ? FI_LOG_INFO : FI_LOG_WARN;
  FI_LOG(&identity, level, FI_LOG_CORE, "%s\n", why);
  throw Refusal{code};
}

int error_of(mpnd_status status) noexcept {
  switch (status) {
    case MPND_ERR_RETRY:
      return FI_EAGAIN;
    case MPND_ERR_EMPTY:
      return FI_ENOMSG;
    case MPND_ERR_MEMORY:
      return FI_ENOMEM;
    case MPND_ERR_LIMIT:
      return FI_ENOSPC;
    case MPND_ERR_BUSY:
      return FI_EBUSY;
    case MPND_ERR_UNAVAILABLE:
      return FI_ENODEV;
    case MPND_ERR_SYSTEM:
    case MPND_ERR_PROTOCOL:
      return FI_EIO;
    case MPND_ERR_VERSION:
      return FI_ECONNREFUSED;
    case MPND_ERR_PEER_LOST:
      return FI_EHOSTUNREACH;
    case MPND_ERR_ACCESS:
      return FI_EACCES;
    case MPND_ERR_TRUNCATED:
      return FI_ETRUNC;
    case MPND_ERR_CANCELLED:
      return FI_ECANCELED;
    case MPND_ERR_TIMEOUT:
      return FI_ETIMEDOUT;
    default:
      return FI_EINVAL;
  }
}

}  // namespace mpnd::provider
