// More threads or processes than there are CPUs.
#include "bench/shm/all_to_all.hpp"
#include "bench/shm/contest.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

/// Each rank has as many threads as the shape's window, and each pair of threads has a stream.
template <class Link, bool kShared>
class Streams {
 public:
  Streams(Link& link, const Rank& rank, const Shape& shape) : rank_(rank.index()) {
    for (uint64_t thread = 0; thread < shape.window; ++thread) {
      Link& its_link = kShared || thread == 0 ? link : links_.emplace_back(rank);
      streams_.push_back(std::make_unique<Padded>(
          its_link, rank, Shape{.size = shape.size, .window = kRateWindow, .tag = thread}));
    }
  }

  void run(uint64_t rounds, Touch touch) {
    time_threads(streams_.size(), [&](unsigned thread) {
      pin(thread + rank_);  // A stream crosses between the CPUs, and so do the threads of a rank.
      streams_[thread]->run(rounds, touch);
    });
  }

 private:
  struct alignas(128) Padded : Stream<Link> {
    using Stream<Link>::Stream;
  };

  unsigned rank_;
  std::list<Link> links_;
  std::vector<std::unique_ptr<Padded>> streams_;
};

template <class Link>
using SharedStreams = Streams<Link, true>;
template <class Link>
using OwnStreams = Streams<Link, false>;

Case threads_case(uint64_t count, const std::string& variant) {
  return {.size = count,
          .unit = kMillionsPerSecond,
          .work = static_cast<double>(count * kRateWindow),
          .variant = variant,
          .sample_seconds = kCrowdedSampleSeconds};
}

}  // namespace

void threads(const Run& run) {
  for (const uint64_t count : run.counts({2, 4})) {
    Contest(run, {.crowded = count > 1})
        .both<OwnStreams>({.window = count})
        .compare(threads_case(count, "own"));
  }
  for (const uint64_t count : run.counts({1, 2, 4})) {
    Contest(run, {.shared = true, .crowded = count > 1})
        .both<SharedStreams>({.window = count})
        .compare(threads_case(count, "shared"));
  }
}

void crowded(const Run& run) {
  for (const uint64_t ranks : run.counts({8})) {
    Contest(run, {.ranks = static_cast<unsigned>(ranks), .crowded = true})
        .both<AllToAll>({})
        .compare({.size = ranks, .unit = kMicroseconds, .sample_seconds = kCrowdedSampleSeconds});
  }
}

}  // namespace bench
