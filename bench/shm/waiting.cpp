// A receiver with nothing to do, and one that leaves its messages waiting.
#include <millpond/settings.h>
#include <unistd.h>

#include <ctime>
#include <numeric>
#include <thread>

#include "bench/shm/contest.hpp"
#include "bench/shm/usage.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

/// The percentage of a CPU that rank 0 uses while it waits so long for a message.
double idle_share(std::chrono::milliseconds silence) {
  return Team(2, [&](const Rank& rank) {
    Link link(rank);
    PingPong<Link> greeting(link, rank, {});
    rank.serve([&](uint64_t) {
      greeting.run(1, Touch::kEnds);
      const Stopwatch watch;
      const std::clock_t before = std::clock();
      if (rank.index() == 1) std::this_thread::sleep_for(silence);
      greeting.run(1, Touch::kEnds);
      return 100.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / watch.seconds();
    });
  })(1);
}

/// Plays ping-pong without spinning until the two ranks have slept `wanted` times. The waits have
/// no time-out to hide a lost wake-up, so an alarm ends a rank that stays asleep.
void report_wakes(const Run& run, uint64_t wanted) {
  constexpr uint64_t kRounds = 500;
  constexpr unsigned kPatienceSeconds = 10;
  Team team(2, [&](const Rank& rank) {
    millpond::check(mpnd_setting_set("MPND_SPIN", "0"));
    Link link(rank);
    PingPong<Link> game(link, rank, {});
    rank.serve([&](uint64_t rounds) {
      alarm(kPatienceSeconds);
      game.run(rounds, Touch::kEnds);
      alarm(0);
      return static_cast<double>(link.statistic("sleeps"));
    });
  });
  uint64_t sleeps = 0;
  uint64_t messages = 0;
  const Stopwatch watch;
  for (; sleeps < wanted; messages += 2 * kRounds) {
    if (messages > 100 * wanted) throw std::runtime_error("the waits hardly ever sleep");
    const std::vector<double> each = team.ask(kRounds);
    sleeps = static_cast<uint64_t>(each[0] + each[1]);
  }
  run.report({.size = wanted, .unit = kMicroseconds, .variant = "wake"},
             {{"millpond", kMicroseconds.figure(static_cast<double>(messages), watch.seconds())}});
}

constexpr double kQuietSeconds = 0.05;

/// Starts every send, and lets the receiver begin only once no more of them can leave.
void send_flood(Link& link, const Rank& rank, const std::vector<uint64_t>& numbers) {
  mpnd_counter sent{};
  const mpnd_options options{.size = sizeof options, .counter = &sent};
  size_t next = 0;
  const auto push = [&] {
    const size_t before = next;
    for (; next < numbers.size(); ++next) {
      const mpnd_status status = mpnd_isend(link.endpoint(), 0, 0, &numbers[next],
                                            sizeof numbers[next], &options, nullptr);
      if (status == MPND_ERR_RETRY) break;
      millpond::check(status);
    }
    return link.progress() || next > before;
  };
  for (Stopwatch quiet; quiet.seconds() < kQuietSeconds;) {
    if (push()) quiet = {};
  }
  rank.barrier();
  while (next < numbers.size()) push();
  millpond::check(mpnd_wait_counter(link.endpoint(), &sent, numbers.size(), MPND_FOREVER));
  if (sent.failed != 0) throw std::runtime_error("some sends of the flood failed");
}

/// The seconds that it takes to receive them all, once it has begun.
double receive_flood(Link& link, const Rank& rank, uint64_t count) {
  constexpr size_t kWindow = 1024;
  const Buffers buffers(kWindow, sizeof(uint64_t), Memory::kPlain);
  std::vector<mpnd_request> requests(kWindow);
  rank.barrier([&] {
    while (link.progress()) continue;
  });
  const Stopwatch watch;
  for (uint64_t first = 0; first < count; first += kWindow) {
    requests.resize(std::min<uint64_t>(kWindow, count - first));
    for (size_t index = 0; index < requests.size(); ++index) {
      link.start_receive(1, 0, 0, buffers[index], requests[index]);
    }
    link.wait(requests);
    for (size_t index = 0; index < requests.size(); ++index) {
      check_payload(buffers[index], first + index, Touch::kEnds);
    }
  }
  return watch.seconds();
}

enum FloodFigure : uint64_t { kDrainSeconds, kPeakGrowth, kCountedPeak };

void serve_flood(const Rank& rank, uint64_t count) {
  std::vector<uint64_t> numbers(rank.index() == 1 ? count : 0);
  std::iota(numbers.begin(), numbers.end(), 0);
  Link link(rank);
  PingPong<Link>(link, rank, {}).run(1, Touch::kEnds);
  const double before = mebibytes("/proc/self/status", "VmRSS:");
  rank.serve([&](uint64_t figure) {
    if (figure == kPeakGrowth) return mebibytes("/proc/self/status", "VmHWM:") - before;
    if (figure == kCountedPeak) return static_cast<double>(link.statistic("unexpected_peak"));
    double seconds = 0;
    if (rank.index() == 0) seconds = receive_flood(link, rank, count);
    if (rank.index() == 1) send_flood(link, rank, numbers);
    rank.barrier([&] { link.progress(); });
    return seconds;
  });
}

}  // namespace

void idle(const Run& run) {
  const std::chrono::milliseconds silence(run.quick() ? 20 : 1000);
  run.report({.unit = {"%"}, .variant = "cpu"}, {{"millpond", idle_share(silence)}});
  report_wakes(run, run.counts({run.quick() ? 100U : 1'000'000U}).front());
}

void flood(const Run& run) {
  constexpr double kMebibyte = 1 << 20;
  const uint64_t count = run.counts({run.quick() ? 10'000U : 10'000'000U}).front();
  mpnd_setting setting;
  millpond::check(mpnd_setting_get("MPND_UNEXPECTED_MAX", &setting));
  const double cap = static_cast<double>(parse_size(setting.value, UINT64_MAX)) / kMebibyte;

  Team team(2, [&](const Rank& rank) { serve_flood(rank, count); });
  const double rate = kMillionsPerSecond.figure(static_cast<double>(count), team(kDrainSeconds));
  const std::vector<double> growth = team.ask(kPeakGrowth);
  run.report({.size = count, .unit = kMebibytes, .variant = "receiver"},
             {{"millpond", growth[0]}, {"cap", cap}});
  run.report({.size = count, .unit = kMebibytes, .variant = "counted"},
             {{"millpond", team(kCountedPeak) / kMebibyte}, {"cap", cap}});
  run.report({.size = count, .unit = kMebibytes, .variant = "sender"}, {{"millpond", growth[1]}});
  run.report({.size = count, .unit = kMillionsPerSecond, .variant = "drain"}, {{"millpond", rate}});
}

}  // namespace bench
