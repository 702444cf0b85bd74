// soak [--seed N] [--seconds N] [--kills N] [--network ofi|verbs]
//
// Runs random traffic among four processes, and keeps killing and replacing two of them, that
// often and for at least that long. Now and then it lets all go still, and checks that the
// survivors hold what they did before any kill. The seed fixes every choice, but not the timing.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <functional>
#include <random>
#include <thread>

#include "tests/soak/board.hpp"

namespace soak {
namespace {

using Clock = std::chrono::steady_clock;

/// The survivors remove lost peers at each audit, so this bounds their tables.
constexpr uint64_t kMostKillsPerAudit = 200;
/// libfabric's TCP provider keeps something of each connection that it has accepted, and a peer
/// makes two or more. In 1.17 that has come to 1.7 KiB a peer.
constexpr size_t kProviderHeapPerCaller = 2 << 10;
/// The ofi transport opens an endpoint for its transfers when it first needs one.
constexpr size_t kMoverDescriptors = 4;
constexpr size_t kMoverHeap = 640 << 10;
/// Tables and pools grow until they have met their peak.
constexpr size_t kHeapWarmUp = 1 << 20;
constexpr size_t kResidentWarmUp = 16 << 20;

struct Plan {
  uint64_t seed = std::random_device()();
  uint64_t seconds = 0;
  uint64_t kills = 1000;
  std::string network;  ///< On loopback.
};

class Supervisor {
 public:
  explicit Supervisor(const Plan& plan) : plan_(plan), random_(plan.seed) {}

  void run() {
    for (unsigned slot = 0; slot < kSurvivors; ++slot) start(slot);
    await("the survivors to meet", [&] {
      return std::ranges::all_of(board_.turns, [](const auto& turns) { return turns >= 100; });
    });
    const std::array baseline = audit(nullptr);
    while (progress() < 1) {
      const double until = std::min(progress() + 0.1, 1.0);
      for (unsigned slot = kSurvivors; slot < kSlots; ++slot) start(slot);
      for (uint64_t kills = 0; progress() < until && kills < kMostKillsPerAudit; ++kills) {
        const unsigned slot = kSurvivors + random_() % (kSlots - kSurvivors);
        let_run(slot);
        kill(slot);
        start(slot);
      }
      for (unsigned slot = kSurvivors; slot < kSlots; ++slot) kill(slot);
      audit(&baseline);
    }
    board_.resting = true;
    await("the survivors to rest", [&] { return is_still(); });
    board_.over = true;
    for (unsigned slot = 0; slot < kSurvivors; ++slot) {
      if (reap(slot) != 0) fail("a survivor did not end well");
    }
  }

 private:
  using AllHoldings = std::array<Holdings, kSurvivors>;

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  [[nodiscard]] double progress() const {
    const auto part = [](double done, uint64_t all) {
      return all != 0 ? done / static_cast<double>(all) : 1;
    };
    return std::min(part(seconds(), plan_.seconds), part(static_cast<double>(kills_), plan_.kills));
  }

  void start(unsigned slot) {
    if (++lives_ == Board::kLives) fail("too many lives");
    Life& life = board_.lives[lives_];
    life.slot = slot;
    life.generation = generations_[slot]++;
    life.seed = random_();
    life.transports = slot < kSurvivors ? kShm | kNetwork : 1 + random_() % 3;
    if (plan_.network.empty()) life.transports = kShm;
    network_lives_ += life.transports == kNetwork ? 1 : 0;
    std::fflush(stdout);
    pids_[slot] = fork();
    if (pids_[slot] < 0) fail("fork");
    if (pids_[slot] > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const std::string transports = ((life.transports & kShm) != 0 ? "shm," : "") +
                                   ((life.transports & kNetwork) != 0 ? plan_.network : "");
    ok(mpnd_setting_set("MPND_TRANSPORTS", transports.c_str()));
    live(board_, lives_);
    std::exit(0);
  }

  /// Until the process has joined and some work is done, until the kill is due, and then for a
  /// random time. Some are stopped for a while first.
  void let_run(unsigned slot) {
    await("a process to join", [&] { return board_.current[slot] != 0; });
    const uint64_t enough = board_.operations + (random_() % 400 >> random_() % 8);
    await("operations", [&] { return board_.operations >= enough; });
    while (seconds() * static_cast<double>(plan_.kills) <
           static_cast<double>(plan_.seconds * kills_)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    if (random_() % 8 == 0) {
      for (const int signal : {SIGSTOP, SIGCONT}) {
        ::kill(pids_[slot], signal);
        std::this_thread::sleep_for(std::chrono::microseconds(random_() % 5000));
      }
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 500));
  }

  void kill(unsigned slot) {
    await("a process to join", [&] { return board_.current[slot] != 0; });
    board_.lives[board_.current[slot]].doomed = true;
    ::kill(pids_[slot], SIGKILL);
    if (reap(slot) != SIGKILL) fail("a process ended before it was killed");
    board_.current[slot] = 0;
    ++kills_;
  }

  int reap(unsigned slot) {
    int status = 0;
    waitpid(pids_[slot], &status, 0);
    return status;
  }

  void await(const char* what, const std::function<bool()>& done) const {
    constexpr int kMostNaps = 300'000;
    for (int naps = 0; !done(); ++naps) {
      if (naps == kMostNaps) fail(fmt::format("waited in vain for {}", what));
      if (int status = 0; waitpid(-1, &status, WNOHANG) > 0) {
        fail(fmt::format("a process ended with status {:#x}", status));
      }
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  /// Survivor n has n + 1 threads.
  [[nodiscard]] bool is_still() const {
    return board_.resters == kSurvivors * (kSurvivors + 1) / 2 && board_.in_transit == 0;
  }

  AllHoldings ask_holdings() {
    const unsigned audit = ++board_.audit;
    for (const auto& audited : board_.audited) await("holdings", [&] { return audited == audit; });
    return board_.holdings;
  }

  /// The survivors may take a moment to hear of the last deaths, so it asks until they have.
  AllHoldings audit(const AllHoldings* baseline) {
    const size_t spare = plan_.network.empty() ? 0 : kMoverDescriptors;
    const size_t kept =
        plan_.network.empty() ? 0 : kMoverHeap + network_lives_ * kProviderHeapPerCaller;
    const auto matches = [&](const Holdings& now, const Holdings& before) {
      return now.descriptors <= before.descriptors + spare && now.mappings <= before.mappings &&
             now.objects <= before.objects && now.heap <= before.heap + kHeapWarmUp + kept &&
             now.resident <= before.resident + kResidentWarmUp + kept;
    };
    board_.resting = true;
    await("the survivors to rest and to get all that they sent", [&] { return is_still(); });
    AllHoldings all{};
    bool good = false;
    for (int tries = 0; tries < 300 && !good; ++tries) {
      all = ask_holdings();
      good = baseline != nullptr ? std::ranges::equal(all, *baseline, matches) : tries == 3;
    }
    fmt::print("{:.0f} s, {} kills, {} operations, {} MiB checked\n", seconds(), kills_,
               board_.operations.load(), board_.bytes_checked >> 20);
    for (const Holdings& each : all) {
      fmt::print("  {} descriptors, {} mappings, {} objects, {} KiB resident, {} KiB of heap\n",
                 each.descriptors, each.mappings, each.objects, each.resident >> 10,
                 each.heap >> 10);
      if (each.stranded > 0)
        fmt::print("  and {} sockets that libfabric left open\n", each.stranded);
    }
    std::fflush(stdout);
    if (!good) fail("a survivor holds more than before the kills");
    board_.resting = false;
    return all;
  }

  static Board& map_board() {
    void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) fail("mmap");
    return *static_cast<Board*>(memory);
  }

  const Plan& plan_;
  std::mt19937_64 random_;
  Board& board_ = map_board();
  Clock::time_point start_ = Clock::now();
  std::array<pid_t, kSlots> pids_{};
  std::array<unsigned, kSlots> generations_{};
  uint32_t lives_ = 0;
  uint32_t network_lives_ = 0;  ///< Those that reach the survivors by no other way.
  uint64_t kills_ = 0;
};

Plan read_plan(int count, char** arguments) {
  Plan plan;
  for (int index = 1; index < count; index += 2) {
    const std::string_view name = arguments[index];
    const char* value = index + 1 < count ? arguments[index + 1] : "";
    uint64_t* number = name == "--seed"      ? &plan.seed
                       : name == "--seconds" ? &plan.seconds
                       : name == "--kills"   ? &plan.kills
                                             : nullptr;
    char* end = nullptr;
    if (number != nullptr) *number = std::strtoull(value, &end, 0);
    if (name == "--network") plan.network = value;
    if (*value == '\0' || (name != "--network" && (end == nullptr || *end != '\0'))) {
      fmt::print(stderr, "usage: soak [--seed N] [--seconds N] [--kills N] [--network NAME]\n");
      std::exit(2);
    }
  }
  return plan;
}

}  // namespace
}  // namespace soak

int main(int count, char** arguments) try {
  const soak::Plan plan = soak::read_plan(count, arguments);
  fmt::print("--seed {}\n", plan.seed);
  setenv("MPND_INTERFACE", "lo", 0);
  // Loads the plug-in once, not in every life.
  if (!plan.network.empty()) {
    mpnd_endpoint endpoint = nullptr;
    soak::ok(mpnd_setting_set("MPND_TRANSPORTS", plan.network.c_str()));
    soak::ok(mpnd_endpoint_open(nullptr, &endpoint));
    soak::ok(mpnd_endpoint_close(endpoint));
  }
  soak::Supervisor(plan).run();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
