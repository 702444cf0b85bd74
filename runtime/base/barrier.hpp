// membarrier(2): a memory fence run on other threads' behalf.
#pragma once

namespace mpnd {

enum class BarrierScope {
  kProcess,  ///< The threads of this process.
  kHost,     ///< The threads of every process that has joined this scope.
};

/// Lets barriers in `scope` reach this process. False where the kernel or a sandbox refuses.
[[nodiscard]] bool join_barriers(BarrierScope scope) noexcept;

/// Returns once every running thread in `scope` has passed a full fence. False if refused.
[[nodiscard]] bool barrier(BarrierScope scope) noexcept;

}  // namespace mpnd
