// How long the loser of a race stands back: briefly at first, and longer while it keeps losing.
#include <algorithm>
#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd {
namespace {

constexpr unsigned kFewestPauses = 32;
/// About as long as a sleep on a mutex, and long beside moving a few cache lines between dies.
constexpr unsigned kMostPauses = 1024;
/// A thread that goes this many pauses' time without losing starts again from the fewest. Kept
/// short, so that threads which do real work between operations never wait long.
constexpr unsigned kCalmPauses = 128;

#ifdef __x86_64__
uint64_t ticks() noexcept { return __builtin_ia32_rdtsc(); }
#else
uint64_t ticks() noexcept {
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
}
#endif

}  // namespace

void give_way() noexcept {
  constinit thread_local unsigned pauses = 0;
  constinit thread_local uint64_t calm_from = 0;
  const uint64_t start = ticks();
  pauses = start < calm_from ? std::min(4 * pauses, kMostPauses) : kFewestPauses;
  for (unsigned count = 0; count < pauses; ++count) relax_cpu();
  const uint64_t end = ticks();
  calm_from = end + (end - start) * kCalmPauses / pauses;
}

}  // namespace mpnd
