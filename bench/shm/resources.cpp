// What it costs to start, and to stay connected.
#include "bench/shm/all_to_all.hpp"
#include "bench/shm/contest.hpp"
#include "bench/shm/usage.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

enum class Until { kFirstTrip, kClosed };

/// Each start is in a new pair of processes, which have loaded the library but not yet called it.
template <class Link, Until kUntil>
double start_pairs(uint64_t count) {
  const auto start = [](const Rank& rank) {
    rank.serve([&](uint64_t) {
      const Stopwatch watch;
      double started = 0;
      {
        Link link(rank);
        PingPong<Link>(link, rank, {}).run(1, Touch::kEveryByte);
        started = watch.seconds();
        rank.barrier([&] { link.progress(); });
      }
      return kUntil == Until::kFirstTrip ? started : watch.seconds() - started;
    });
  };
  double seconds = 0;
  while (count-- > 0) seconds += Team(2, start)(1);
  return seconds;
}

template <Until kUntil>
void compare_starts(const Run& run, const std::string& variant) {
  run.compare({.size = 2, .unit = kMilliseconds, .two_cpus = false, .variant = variant},
              {{"millpond", start_pairs<Link, kUntil>}, {"ucx", start_pairs<UcxLink, kUntil>}});
}

struct Resource {
  const char* name;
  Unit unit;
  double (*in_use)();
  bool machine_wide = false;
  bool has_cost_per_peer = true;  ///< Not so where more ranks also divide the libraries further.
};

/// Shared pages that nobody has mapped yet show only in the machine's total.
constexpr auto kResources = std::to_array<Resource>({
    {"resident", kMebibytes, [] { return mapped_mebibytes("Rss:"); }},
    {"proportional", kMebibytes, [] { return mapped_mebibytes("Pss:"); }, false, false},
    {"shared", kMebibytes, [] { return mebibytes("/proc/meminfo", "Shmem:"); }, true},
    {"descriptors", {"count"}, open_descriptors},
    {"mappings", {"count"}, mappings},
});

using Usage = std::array<double, kResources.size()>;

/// Enough small messages to go round every ring, then a large one from each rank to each other.
template <class Link>
void use_every_path(Link& link, const Rank& rank, const Buffers& large) {
  AllToAll<Link>(link, rank, {.size = 1 << 10, .memory = Memory::kPlain}).run(128, Touch::kEnds);
  for (unsigned step = 1; step < rank.count(); ++step) {
    const unsigned source = (rank.index() + rank.count() - step) % rank.count();
    std::array<typename Link::Request, 2> requests{};
    write_payload(large[0], rank.index(), Touch::kEnds);
    link.start_receive(source, 1, 0, large[1], requests[0]);
    link.start_send((rank.index() + step) % rank.count(), 1, large[0], requests[1]);
    link.wait(requests);
    check_payload(large[1], source, Touch::kEnds);
  }
}

/// What connecting to all the others adds to the rank that gains most.
template <class Link>
Usage added_by(unsigned ranks) {
  Team team(ranks, [&](const Rank& rank) {
    make_ucx_yield();
    const Buffers large(2, {.size = 256 << 10, .memory = Memory::kPlain});
    Usage added{};
    const auto count = [&](double sign) {
      for (size_t index = 0; index < added.size(); ++index) {
        const Resource& resource = kResources[index];
        added[index] += sign * resource.in_use() / (resource.machine_wide ? ranks : 1);
      }
      rank.barrier();
    };
    rank.barrier();
    count(-1);
    Link link(rank);
    use_every_path(link, rank, large);
    rank.barrier([&] { link.progress(); });
    count(+1);
    rank.serve([&](uint64_t index) { return added.at(index); });
  });
  Usage most{};
  for (size_t index = 0; index < most.size(); ++index) {
    most[index] = std::ranges::max(team.ask(index));
  }
  return most;
}

struct Footprints {
  Usage ours;
  Usage ucx;
};

Footprints report_footprints(const Run& run, unsigned ranks) {
  const Footprints added{added_by<Link>(ranks), added_by<UcxLink>(ranks)};
  for (size_t index = 0; index < kResources.size(); ++index) {
    run.report({.size = ranks, .unit = kResources[index].unit, .variant = kResources[index].name},
               {{"millpond", added.ours[index]}, {"ucx", added.ucx[index]}});
  }
  return added;
}

}  // namespace

void startup(const Run& run) {
  name_ucx(run);
  compare_starts<Until::kFirstTrip>(run, "");
  compare_starts<Until::kClosed>(run, "close");
}

void footprint(const Run& run) {
  name_ucx(run);
  const Footprints pair = report_footprints(run, 2);
  const auto ranks = static_cast<unsigned>(run.counts({run.quick() ? 4U : 64U}).front());
  if (ranks <= 2) return;
  const Footprints crowd = report_footprints(run, ranks);
  for (size_t index = 0; index < kResources.size(); ++index) {
    const Resource& resource = kResources[index];
    if (!resource.has_cost_per_peer) continue;
    const bool is_memory = resource.unit.name == kMebibytes.name;
    const double scale = (is_memory ? 1024.0 : 1.0) / (ranks - 2);
    run.report({.size = ranks,
                .unit = is_memory ? Unit{"KiB"} : resource.unit,
                .variant = std::string("peer.") + resource.name},
               {{"millpond", (crowd.ours[index] - pair.ours[index]) * scale},
                {"ucx", (crowd.ucx[index] - pair.ucx[index]) * scale}});
  }
}

}  // namespace bench
