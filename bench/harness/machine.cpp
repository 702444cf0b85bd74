#include "bench/harness/machine.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <limits>
#include <thread>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

constexpr size_t kBatches = 16;

/// The seconds that each of several batches of round trips takes. As with messages, each direction
/// has a line of its own. Each batch uses other lines, since a line's address decides how far away
/// its home in the shared cache is.
std::vector<double> bounce_batches(uint64_t round_trips) {
  struct alignas(4096) Line {
    std::atomic<uint64_t> trip;
  };
  static std::array<std::array<Line, 2>, kBatches> lines;
  std::vector<double> seconds(kBatches);
  for (auto& pair : lines) pair[0].trip = pair[1].trip = 0;
  time_threads(2, [&](unsigned side) {
    for (size_t batch = 0; batch < kBatches; ++batch) {
      std::atomic<uint64_t>& mine = lines[batch][side].trip;
      const std::atomic<uint64_t>& theirs = lines[batch][1 - side].trip;
      const Stopwatch watch;
      for (uint64_t trip = 1; trip <= round_trips; ++trip) {
        if (side == 0) mine.store(trip, std::memory_order_relaxed);
        while (theirs.load(std::memory_order_relaxed) != trip) continue;
        if (side == 1) mine.store(trip, std::memory_order_relaxed);
      }
      if (side == 0) seconds[batch] = watch.seconds();
    }
  });
  return seconds;
}

/// The clock ticks for which each of the two CPUs has been idle.
std::array<uint64_t, 2> idle_ticks() {
  std::array<uint64_t, 2> idle{};
  std::ifstream stat("/proc/stat");
  std::string name;
  for (uint64_t ticks = 0; stat >> name >> ticks >> ticks >> ticks >> ticks;) {
    for (size_t side = 0; side < 2; ++side) {
      if (name == "cpu" + std::to_string(cpus()[side])) idle[side] = ticks;
    }
    stat.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return idle;
}

}  // namespace

double time_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::atomic<unsigned> ready = 0;
  std::vector<double> starts(count);
  std::vector<double> ends(count);
  std::vector<std::exception_ptr> failures(count);
  const Stopwatch watch;
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (unsigned index = 0; index < count; ++index) {
      threads.emplace_back([&, index] {
        pin(index);
        for (++ready; ready < count;) std::this_thread::yield();
        starts[index] = watch.seconds();
        try {
          body(index);
        } catch (...) {
          failures[index] = std::current_exception();
        }
        ends[index] = watch.seconds();
      });
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return std::ranges::max(ends) - std::ranges::min(starts);
}

double bounce_line(uint64_t count) {
  const uint64_t each = std::max<uint64_t>(count / kBatches, 64);
  return summarize(bounce_batches(each)).median / static_cast<double>(each) *
         static_cast<double>(count);
}

double measure_hop() { return kNanoseconds.figure(2, bounce_line(1)); }

bool something_is_spinning() {
  constexpr uint64_t kIdleTicksExpected = 2;  // Of the five hundredths of a second below.
  const auto before = idle_ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const auto after = idle_ticks();
  return std::min(after[0] - before[0], after[1] - before[1]) < kIdleTicksExpected;
}

}  // namespace bench
