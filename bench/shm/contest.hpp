// One case of a workload: a team of processes for each contender, all running the same pattern.
#pragma once

#include <list>

#include "bench/harness/harness.hpp"
#include "bench/harness/machine.hpp"
#include "bench/shm/bare_link.hpp"
#include "bench/shm/ucx_link.hpp"
#include "tools/measure/link.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {

struct Seating {
  unsigned ranks = 2;
  bool shared = false;   ///< Several threads use each link.
  bool crowded = false;  ///< There are more threads than CPUs, so a tuned peer yields.
};

/// With more threads than CPUs, a sample spans many of the scheduler's time slices.
inline constexpr double kCrowdedSampleSeconds = 0.03;

inline void name_ucx(const Run& run) {
  run.note(std::string("ucx is UCX ") + ucp_get_version_string());
}

/// Add millpond first.
class Contest {
 public:
  explicit Contest(const Run& run, const Seating& seating = {}) : run_(run), seating_(seating) {}

  template <template <class> class Pattern>
  Contest& millpond(const Shape& shape, const std::string& name = "millpond") {
    return add(name, [&](const Rank& rank) {
      Link link(rank, seating_.shared);
      serve_traffic<Pattern>(link, rank, shape);
    });
  }

  /// At its defaults, and tuned.
  template <template <class> class Pattern>
  Contest& ucx(const Shape& shape) {
    name_ucx(run_);
    for (const bool tuned : {false, true}) {
      add(tuned ? "ucx-tuned" : "ucx", [&](const Rank& rank) {
        if (tuned) tune_ucx();
        if (tuned && seating_.crowded) make_ucx_yield();
        UcxLink link(rank, seating_.shared);
        serve_traffic<Pattern>(link, rank, shape);
      });
    }
    return *this;
  }

  template <template <class> class Pattern>
  Contest& both(const Shape& shape) {
    return millpond<Pattern>(shape).template ucx<Pattern>(shape);
  }

  template <template <class> class Pattern>
  Contest& bare(const Shape& shape, const std::string& name) {
    const BareMemory memory(shape);
    return add(name, [&](const Rank& rank) {
      BareLink link(rank, memory);
      serve_traffic<Pattern>(link, rank, shape);
    });
  }

  /// For a round trip: a cache line each way, if the message fits in one.
  Contest& line_limit(uint64_t size) {
    return size < BareMemory::kLine ? add_loop("limit", bounce_line) : *this;
  }

  /// The last contender runs this many rounds where the others run one.
  Contest& times(uint64_t rounds) {
    contenders_.back().loop = [&team = teams_.back(), rounds](uint64_t count) {
      return team(count * rounds);
    };
    return *this;
  }

  /// A contender whose ranks run `body`.
  Contest& add(const std::string& name, const std::function<void(const Rank&)>& body) {
    return add_loop(name, std::ref(teams_.emplace_back(seating_.ranks, body)));
  }

  Contest& add_loop(const std::string& name, const Loop& loop) {
    contenders_.push_back({name, loop});
    return *this;
  }

  void compare(const Case& what) const { run_.compare(what, contenders_); }

 private:
  const Run& run_;
  Seating seating_;
  std::list<Team> teams_;
  std::vector<Contender> contenders_;
};

}  // namespace bench
