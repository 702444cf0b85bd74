#include "runtime/base/barrier.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace mpnd {
namespace {

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

bool join_barriers(BarrierScope scope) noexcept {
  return membarrier(scope == BarrierScope::kProcess ? MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED
                                                    : MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
}

bool barrier(BarrierScope scope) noexcept {
  return membarrier(scope == BarrierScope::kProcess ? MEMBARRIER_CMD_PRIVATE_EXPEDITED
                                                    : MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

}  // namespace mpnd
