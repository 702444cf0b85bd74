// Matching in deep queues, where each match is with the entry that a scan would reach last.
#include "bench/harness/deep_queues.hpp"
#include "bench/shm/contest.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

constexpr uint64_t kIgnoredBits = uint64_t{0xff} << 32;

template <template <class> class Pattern>
void against_ucx(const Run& run, uint64_t ignore, const std::string& variant) {
  for (const uint64_t depth : run.counts({4096})) {
    Contest(run)
        .both<Pattern>({.window = depth, .tag = ignore})
        .compare({.size = depth, .work = static_cast<double>(depth), .variant = variant});
  }
}

/// A peer that scans would take minutes at this depth, so we are our own peer.
template <template <class> class Pattern>
void against_shallow(const Run& run, const std::string& variant) {
  constexpr uint64_t kShallow = 100;
  constexpr uint64_t kDeep = 100'000;
  Contest(run)
      .millpond<Pattern>({.window = kDeep, .tag = kIgnoredBits})
      .template millpond<Pattern>({.window = kShallow, .tag = kIgnoredBits}, "depth-100")
      .times(kDeep / kShallow)
      .compare({.size = kDeep, .work = kDeep, .variant = variant});
}

}  // namespace

void match(const Run& run) {
  against_ucx<Posted>(run, 0, "");
  against_ucx<Unexpected>(run, 0, "unexpected");
}

void wildcard(const Run& run) {
  against_ucx<Posted>(run, kIgnoredBits, "");
  against_ucx<Unexpected>(run, kIgnoredBits, "unexpected");
  against_shallow<Posted>(run, "");
  against_shallow<Unexpected>(run, "unexpected");
}

}  // namespace bench
