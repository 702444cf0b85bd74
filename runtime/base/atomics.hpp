// All that lock-free code knows of the memory model. The model checks compile that code unchanged,
// with their own version of this header first on the include path.
#pragma once

#include <atomic>
#include <cstddef>

#include "runtime/base/barrier.hpp"

namespace mpnd {

inline constexpr size_t kCacheLine = 64;

template <class T>
using Atomic = std::atomic<T>;

/// Ordinary data that atomics hand from thread to thread. The model checks watch it for races, so
/// use only assignment and conversion to T.
template <class T>
using Plain = T;

/// Orders this thread's earlier stores before its later loads.
inline void full_fence() noexcept {
#ifdef __SANITIZE_THREAD__
  // TSan cannot follow fences. A read-modify-write of one word orders the same threads.
  static std::atomic<int> word;
  word.fetch_add(0, std::memory_order_seq_cst);
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Orders this thread's earlier loads and stores before its later stores.
inline void release_fence() noexcept {
#ifdef __SANITIZE_THREAD__
  full_fence();
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
}

/// The fast side of an asymmetric fence: costs nothing, and pairs with heavy_fence().
inline void light_fence() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// Turns every light_fence() in `scope` into a full one. False if the kernel refuses.
[[nodiscard]] inline bool heavy_fence(BarrierScope scope) noexcept { return barrier(scope); }

/// One step of a spin.
inline void relax_cpu() noexcept {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Called after losing a race, before trying again. The winner keeps the cache line for a run of
/// operations, where it would otherwise cross between the cores for each. Waits for nobody.
[[gnu::cold]] void give_way() noexcept;

}  // namespace mpnd
