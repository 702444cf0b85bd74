// The building blocks, on 1, 2 and 8 threads. A workload's size is its number of threads, and a
// figure is the time for one thing to be taken from a shared block and given back, over all
// threads.
#include <atomic>
#include <memory>
#include <stdexcept>

#include "bench/blocks/contenders.hpp"
#include "bench/harness/harness.hpp"

namespace blocks {
namespace {

/// Things that a thread holds at once.
constexpr unsigned kBurst = 8;

void verify(uint64_t marks_out, uint64_t threads, uint64_t each) {
  if (marks_out != threads * (each * (each + 1) / 2)) {
    throw std::runtime_error("a block lost, repeated or damaged something");
  }
}

/// Every thread begins a burst of things, and then ends them.
template <class Block>
bench::Loop bursts(unsigned threads) {
  return [threads, block = std::make_shared<Block>()](uint64_t count) {
    std::atomic<uint64_t> total = 0;
    const double seconds = bench::time_threads(threads, [&](unsigned) {
      Block& shared = *block;
      std::array<decltype(shared.begin(0)), kBurst> things;
      uint64_t mark = 0;
      uint64_t sum = 0;
      for (uint64_t left = count; left > 0; --left) {
        for (auto& thing : things) thing = shared.begin(++mark);
        for (auto& thing : things) sum += shared.end(thing);
      }
      total += sum;
    });
    verify(total, threads, count * kBurst);
    return seconds;
  };
}

/// Half of the threads post and half take, in windows that keep the queue from growing for ever.
template <class Block>
bench::Loop stream(unsigned threads) {
  constexpr uint64_t kWindow = 1024;
  return [threads, block = std::make_shared<Block>()](uint64_t count) {
    std::atomic<uint64_t> total = 0;
    alignas(64) std::atomic<uint64_t> windows_taken = 0;
    alignas(64) std::atomic<uint64_t> windows_begun = 0;
    const double seconds = bench::time_threads(threads, [&](unsigned index) {
      Block& shared = *block;
      uint64_t sum = 0;
      for (uint64_t mark = 1; mark <= count; ++mark) {
        if (index % 2 == 1) {
          sum += shared.end({});
          if (mark % kWindow == 0) ++windows_taken;
          continue;
        }
        shared.begin(mark);
        if (mark % kWindow != 0) continue;
        const uint64_t window = ++windows_begun;
        while (window > windows_taken + 2 * threads) std::this_thread::yield();
      }
      total += sum;
    });
    verify(total, threads / 2, count);
    return seconds;
  };
}

template <class Ours, class UnderMutex, class Tbb>
void in_bursts(const bench::Run& run) {
  for (const uint64_t threads : run.sizes({1, 2, 8})) {
    if (threads == 0 || threads * kBurst > kSlots) throw std::range_error("use 1 to 32 threads");
    run.compare(
        {.size = threads, .work = static_cast<double>(threads * kBurst), .two_cpus = threads > 1},
        {{"millpond", bursts<Ours>(threads)},
         {"mutex", bursts<UnderMutex>(threads)},
         {"tbb", bursts<Tbb>(threads)}});
  }
}

void event_stream(const bench::Run& run) {
  for (const uint64_t threads : run.sizes({2, 8})) {
    if (threads == 0 || threads % 2 != 0) throw std::range_error("use an even number of threads");
    run.compare({.size = threads, .work = static_cast<double>(threads) / 2},
                {{"millpond", stream<Events<LockFree>>(threads)},
                 {"mutex", stream<Events<Locked>>(threads)},
                 {"tbb", stream<TbbEvents>(threads)}});
  }
}

/// Whether a record's cost grows with the number of pages.
void crowded_doorbells(const bench::Run& run) {
  run.compare({.size = 1, .work = kBurst, .two_cpus = false},
              {{"millpond", bursts<CrowdedDoorbells>(1)}, {"one-page", bursts<Doorbells>(1)}});
}

/// What the single-owner policy saves.
void single_owner(const bench::Run& run) {
  const auto compare = [&](const char* name, const std::vector<bench::Contender>& contenders) {
    run.compare({.size = 1, .work = kBurst, .two_cpus = false, .variant = name}, contenders);
  };
  compare("ring", {{"millpond", bursts<Ring<Alone>>(1)}, {"mutex", bursts<Ring<Locked>>(1)}});
  compare("receive",
          {{"millpond", bursts<Receives<Alone>>(1)}, {"mutex", bursts<Receives<Locked>>(1)}});
  compare("event", {{"millpond", bursts<Events<Alone>>(1)},
                    {"mutex", bursts<Events<Locked>>(1)},
                    {"array", bursts<PlainEvents>(1)}});
}

}  // namespace
}  // namespace blocks

int main(int argc, char** argv) {
  using namespace blocks;
  return bench::main(
      argc, argv,
      {{"blocks.ring", in_bursts<Ring<LockFree>, Ring<Locked>, TbbBuffers<64, false>>},
       {"blocks.doorbell", in_bursts<Doorbells, LockedDoorbells, TbbBuffers<16, true>>},
       {"blocks.pages", crowded_doorbells},
       {"blocks.receive", in_bursts<Receives<LockFree>, Receives<Locked>, TbbReceives>},
       {"blocks.event", in_bursts<Events<LockFree>, Events<Locked>, TbbEvents>},
       {"blocks.stream", event_stream},
       {"blocks.owner", single_owner}});
}
