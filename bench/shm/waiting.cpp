// A receiver with nothing to do, and one that leaves its messages waiting.
#include <millpond/settings.h>
#include <unistd.h>

#include <ctime>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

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

/// Two ranks that wake each other in turn. Each pauses for a random time first, so that its message
/// meets the other at every step of falling asleep.
class Wakers {
 public:
  Wakers(Link& link, const Rank& rank) : link_(link), peer_(1 - rank.index()), random_(peer_ + 1) {}

  /// Plays until the ranks have slept so often, and returns the mean seconds from send to receipt.
  double play(uint64_t sleeps) {
    // The waits have no time-out to hide a lost wake-up, so an alarm ends a rank that stays asleep.
    constexpr unsigned kPatienceSeconds = 10;
    Note note{};
    Clock::duration delays{};
    uint64_t received = 0;
    if (peer_ == 1) send(0);
    do {
      if (received % 1024 == 0) alarm(kPatienceSeconds);
      link_.receive(peer_, 0, std::as_writable_bytes(std::span(&note, 1)));
      delays += Clock::now() - note.sent;
      if (++received > 100 * sleeps) throw std::runtime_error("the waits hardly ever sleep");
    } while (note.sleeps < sleeps && send(note.sleeps) < sleeps);
    alarm(0);
    return std::chrono::duration<double>(delays).count() / static_cast<double>(received);
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Note {
    Clock::time_point sent;
    uint64_t sleeps;  ///< Of both ranks.
  };

  uint64_t send(uint64_t sleeps) {
    // A wait naps for a millisecond before it sleeps for good, so some pauses end about then.
    const uint64_t pause_ns =
        random_() % 512 == 0 ? 1'000'000 + random_() % 150'000 : random_() % 8'000;
    for (const auto end = Clock::now() + std::chrono::nanoseconds(pause_ns); Clock::now() < end;)
      continue;
    const uint64_t before = std::exchange(counted_, link_.statistic("sleeps"));
    Note note{Clock::now(), sleeps + counted_ - before};
    link_.send(peer_, 0, std::as_writable_bytes(std::span(&note, 1)));
    return note.sleeps;
  }

  Link& link_;
  unsigned peer_;
  std::minstd_rand random_;
  uint64_t counted_ = 0;
};

double wake_seconds(uint64_t sleeps) {
  Team team(2, [&](const Rank& rank) {
    millpond::check(mpnd_setting_set("MPND_SPIN", "0"));
    Link link(rank);
    rank.serve([&](uint64_t wanted) { return Wakers(link, rank).play(wanted); });
  });
  return team.ask(sleeps)[1];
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
  const Buffers buffers(kWindow, {.memory = Memory::kPlain});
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
  const uint64_t sleeps = run.counts({run.quick() ? 100U : 1'000'000U}).front();
  run.report({.size = sleeps, .unit = kMicroseconds, .variant = "wake"},
             {{"millpond", kMicroseconds.figure(1, wake_seconds(sleeps))}});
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
