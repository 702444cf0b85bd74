// The CPU's atomics, applied to a region by its owner or by a peer that has mapped it.
#pragma once

#include <millpond/rma.h>

#include <cstddef>
#include <cstdint>

namespace mpnd {

/// The bytes of target that the update covers. Raises unless its op, type and count make sense.
size_t checked_size(const mpnd_update& update);

constexpr bool needs_operand(mpnd_atomic_op op) { return op != MPND_READ; }
constexpr bool needs_compare(mpnd_atomic_op op) {
  return op == MPND_COMPARE_SWAP || op == MPND_MASKED_WRITE;
}

constexpr uint64_t rights_for(const mpnd_update& update) {
  if (update.op == MPND_READ) return MPND_REMOTE_READ;
  return update.result != nullptr ? MPND_REMOTE_READ | MPND_REMOTE_WRITE : MPND_REMOTE_WRITE;
}

/// The update has been checked. False, with nothing done, if the target is not aligned.
[[nodiscard]] bool apply_update(const mpnd_update& update, std::byte* target) noexcept;

}  // namespace mpnd
