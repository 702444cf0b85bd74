// Sizes, shapes and interfaces beside those that the library is tuned on. Every figure is the time
// that a message takes. bench/README.md says what each workload measures.
#include "bench/harness/sweep.hpp"
#include "bench/shm/contest.hpp"
#include "bench/sweep/cpp_link.hpp"
#include "bench/sweep/patterns.hpp"

namespace bench {
namespace {

constexpr std::array kMemories{Memory::kPooled, Memory::kPlain};

std::vector<uint64_t> some_sizes(const Run& run) {
  return run.sizes({8, 1000, 20'001, 300'007, 8 << 20});
}

/// A window of 1 is a ping-pong.
Case case_of(const Shape& shape, const std::string& variant, size_t streams = 1) {
  const size_t messages = shape.window == 1 ? 2 : shape.window * streams;
  const char* memory = shape.memory == Memory::kPooled ? "pooled" : "plain";
  return {.size = shape.size,
          .work = static_cast<double>(messages),
          .variant = variant.empty() ? memory : variant + '.' + memory};
}

template <Memory kMemory>
void latency(const Run& run) {
  for (const uint64_t size : run.sizes(sweep_sizes())) {
    Contest(run).both<PingPong>({size, 1, kMemory}).compare({.size = size, .work = 2});
  }
}

template <Memory kMemory>
void stream(const Run& run) {
  for (const uint64_t size : run.sizes(sweep_sizes())) {
    const Shape shape{size, window_for(size), kMemory};
    Contest(run).both<Stream>(shape).compare(
        {.size = size, .work = static_cast<double>(shape.window)});
  }
}

template <template <class> class Pattern>
void step(const Run& run, const Shape& below, const std::string& variant) {
  Shape above = below;
  ++above.size;
  Contest(run)
      .millpond<Pattern>(above)
      .template millpond<Pattern>(below, "one-less")
      .compare(case_of(above, variant));
}

void steps(const Run& run) {
  for (const uint64_t size : run.sizes({kSwitches.begin(), kSwitches.end()})) {
    for (const Memory memory : kMemories) {
      step<PingPong>(run, {size, 1, memory}, "latency");
      step<Stream>(run, {size, window_for(size), memory}, "stream");
    }
  }
}

/// Calls `measure(shape)` for streams of a few sizes, in each kind of memory.
void for_some_streams(const Run& run, const std::function<void(Shape)>& measure) {
  for (const uint64_t size : some_sizes(run)) {
    for (const Memory memory : kMemories) measure({size, window_for(size), memory});
  }
}

void misaligned(const Run& run) {
  for_some_streams(run, [&](Shape shape) {
    shape.misaligned = true;
    Contest(run).both<Stream>(shape).compare(case_of(shape, ""));
  });
}

void duplex(const Run& run) {
  for_some_streams(run, [&](const Shape& shape) {
    Contest(run).both<Duplex>(shape).compare(case_of(shape, "", 2));
  });
}

void fan_in(const Run& run) {
  constexpr unsigned kSenders = 7;
  for_some_streams(run, [&](const Shape& shape) {
    if (shape.size > 1 << 20 && !run.size()) return;
    Case what = case_of(shape, "", kSenders);
    what.sample_seconds = kCrowdedSampleSeconds;
    Contest(run, {.ranks = kSenders + 1, .crowded = true}).both<FanIn>(shape).compare(what);
  });
}

template <template <class> class Pattern>
void among_idle(const Run& run, const Shape& shape, const std::string& variant) {
  const auto with_ucx = [&](bool tuned) {
    return [&, tuned](const Rank& rank) {
      if (tuned) tune_ucx();
      if (rank.index() >= 2) make_ucx_yield();
      UcxLink link(rank);
      serve_among_idle<Pattern>(link, rank, shape);
    };
  };
  name_ucx(run);
  Contest(run, {.ranks = run.quick() ? 4U : 32U})
      .add("millpond",
           [&](const Rank& rank) {
             Link link(rank);
             serve_among_idle<Pattern>(link, rank, shape);
           })
      .add("ucx", with_ucx(false))
      .add("ucx-tuned", with_ucx(true))
      .compare(case_of(shape, variant));
}

void idle_peers(const Run& run) {
  for (const uint64_t size : run.sizes({8, 20'001})) {
    among_idle<PingPong>(run, {size}, "latency");
    among_idle<Stream>(run, {size, window_for(size)}, "stream");
  }
}

template <template <class> class Pattern>
void through_interfaces(const Run& run, const Shape& shape, const std::string& variant) {
  Team with_static(1, [&](const Rank& rank) {
    rank.execute({STATIC_PROGRAM, std::to_string(shape.size), std::to_string(shape.window)});
  });
  Contest(run)
      .millpond<Pattern>(shape)
      .add("c++",
           [&](const Rank& rank) {
             CppLink link(rank);
             serve_traffic<Pattern>(link, rank, shape);
           })
      .add_loop("static", std::ref(with_static))
      .template ucx<Pattern>(shape)
      .compare(case_of(shape, variant));
}

void interfaces(const Run& run) {
  for (const uint64_t size : some_sizes(run)) {
    through_interfaces<PingPong>(run, {size}, "latency");
    through_interfaces<Stream>(run, {size, window_for(size)}, "stream");
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  return bench::main(argc, argv,
                     {{"sweep.latency.pooled", latency<Memory::kPooled>},
                      {"sweep.latency.plain", latency<Memory::kPlain>},
                      {"sweep.stream.pooled", stream<Memory::kPooled>},
                      {"sweep.stream.plain", stream<Memory::kPlain>},
                      {"sweep.steps", steps},
                      {"sweep.misaligned", misaligned},
                      {"sweep.duplex", duplex},
                      {"sweep.fan_in", fan_in},
                      {"sweep.idle_peers", idle_peers},
                      {"sweep.interfaces", interfaces}});
}
