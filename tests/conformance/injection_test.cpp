// Two processes go through every protocol in both directions, again and again, and each time rank 0
// meets a fault at another step. By default only some steps are tried; with
// MILLPOND_TEST_SCALE=100, all of them, from the one before MILLPOND_TEST_SEED.
#include "tests/conformance/rank.hpp"
#include "tests/conformance/steps.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

/// In memory that the processes share with the test.
struct Trial {
  const char* struck_at;
  const char* protocol;  ///< The one that rank 0 was in then.
};

/// A program that makes a call again if it failed for a passing reason.
class Persistent {
 public:
  Persistent(Process& process, Trial& trial, Fault fault, uint64_t step_number)
      : process_(process), trial_(trial), fault_(fault) {
    const bool fails = fault == Fault::kFailOnce || fault == Fault::kFailFromNow;
    if (is_subject() && fails) plan_fault(fault, step_number, trial.struck_at);
    begin("opening");
    ok(call([&] { return mpnd_endpoint_open(nullptr, &endpoint_); }));
    ok(mpnd_handler_set(endpoint_, 0, on_active, nullptr));
    for (const uint64_t key : {1, 2}) expose(key);
    mpnd_address mine;
    ok(mpnd_endpoint_address(endpoint_, &mine));
    for (const mpnd_address& address : process.exchange(mine)) {
      mpnd_peer peer = MPND_ANY_PEER;
      ok(call([&] { return mpnd_peer_add(endpoint_, &address, &peer); }));
    }
    pids_ = process.exchange(getpid());
    if (is_subject() && !fails) plan_fault(fault, step_number, trial.struck_at);
  }

  void live() {
    if (process_.number() == 2) return serve_as_bystander();
    const bool finished = trade_all();
    if (is_subject() && fault_ == Fault::kKill) raise(SIGKILL);
    // What a lifeline fails to say cannot be said later.
    const bool may_lose = fault_ == Fault::kKill || fault_ == Fault::kFailFromNow ||
                          (trial_.struck_at != nullptr && trial_.struck_at == std::string("send"));
    holds(finished || may_lose, "the peer is lost: " + std::string(info_of(other()).detail));
    if (is_subject()) return;
    while (!is_lost()) pause();  // Rank 0 closes first.
    uint64_t loaned = 0;
    ok(mpnd_endpoint_statistic(endpoint_, "loaned_bytes", &loaned));
    equal(loaned, 0);
    call_bystander(1);
    call_bystander(0);
  }

  void close() {
    begin("closing");
    const mpnd_status status = watched([&] { return mpnd_endpoint_close(endpoint_); });
    if (!take_failure()) ok(status);
    is(mpnd_endpoint_close(endpoint_), MPND_ERR_HANDLE);
  }

 private:
  static constexpr size_t kAccess = 70'000;

  [[nodiscard]] bool is_subject() const { return process_.number() == 0; }
  [[nodiscard]] mpnd_peer other() const { return 1 - process_.number(); }

  [[nodiscard]] mpnd_peer_info info_of(mpnd_peer peer) const {
    mpnd_peer_info info{.size = sizeof info};
    ok(mpnd_peer_query(endpoint_, peer, &info));
    return info;
  }
  [[nodiscard]] bool is_lost() const { return info_of(other()).status != MPND_OK; }

  void begin(const char* protocol) {
    if (is_subject() && trial_.struck_at == nullptr) trial_.protocol = protocol;
  }

  static void on_active(const mpnd_active* message, void*) {
    expect_pattern(message->payload, message->length, message->argument);
  }

  static mpnd_status watched(const std::function<mpnd_status()>& attempt) {
    const Watched steps;
    const mpnd_status status = attempt();
    step("the end of a call");
    return status;
  }

  /// Whether the call failed, with an explanation, because a step did.
  static bool was_hit(mpnd_status status) {
    const bool hit = take_failure() && status < 0 && status != MPND_ERR_TIMEOUT;
    if (hit) refused(status);
    return hit;
  }

  static mpnd_status call(const std::function<mpnd_status()>& attempt) {
    const mpnd_status status = watched(attempt);
    return was_hit(status) ? attempt() : status;
  }

  void pause() {
    holds(Clock::now() < deadline_, "hung");
    mpnd_progress_wait(endpoint_, kMillisecond);
    revive();
  }

  /// Starts an operation and waits for it. False if the peer is lost instead.
  bool carry_out(const std::function<mpnd_status(mpnd_request*)>& start, mpnd_event* event = {}) {
    mpnd_request request = MPND_NO_REQUEST;
    mpnd_status status = call([&] { return start(&request); });
    while (status == MPND_PENDING || status == MPND_ERR_TIMEOUT) {
      holds(Clock::now() < deadline_, "hung");
      if (status == MPND_ERR_TIMEOUT) revive();
      status = watched([&] { return mpnd_wait(endpoint_, request, 5 * kMillisecond, event); });
      if (was_hit(status)) status = start(&request);  // The wait took it back.
    }
    if (status != MPND_OK && !is_lost()) ok(status);
    return status == MPND_OK;
  }

  /// While rank 0 is stopped, others must get on without it.
  void revive() {
    if (fault_ != Fault::kStop || is_subject() || !is_stopped(pids_[0])) return;
    call_bystander(1);
    kill(pids_[0], SIGCONT);
  }

  void call_bystander(uint64_t more) {
    const auto payload = Payload::of(more, 12'000);
    ok(mpnd_send(endpoint_, 2, more, payload.data(), payload.size()));
    ok(mpnd_recv(endpoint_, 2, more, 0, nullptr, 0, nullptr));
  }

  void serve_as_bystander() {
    for (mpnd_event event{.tag = 1}; event.tag != 0;) {
      const Payload payload(12'000);
      ok(mpnd_recv(endpoint_, 1, 0, MPND_ANY_TAG, payload.data(), payload.size(), &event));
      payload.expect(event.tag);
      ok(mpnd_send(endpoint_, 1, event.tag, nullptr, 0));
    }
  }

  void expose(uint64_t key) {
    mpnd_region region = nullptr;
    ok(call([&] {
      return key == 1 ? mpnd_region_wrap(window_.data(), kAccess, &region)
                      : mpnd_region_alloc(kAccess, &region);
    }));
    const mpnd_expose_attr attr{sizeof attr, MPND_CHOSEN_KEY, key};
    ok(call([&] { return mpnd_expose(endpoint_, region, &attr, &key); }));
    ok(mpnd_region_release(region));
  }

  /// The payload has pages of its own, so that one can be trapped.
  bool trade(bool sends, size_t length, Memory memory) {
    begin(length == 0      ? "serving calls and accesses"
          : length < 100   ? "a short message"
          : length < 20000 ? "a staged message"
                           : "a long message");
    const size_t margin = 64 * kKiB;
    const Payload payload(margin + length + margin, memory);
    char* bytes = payload.data() + margin;
    if (sends) write_pattern(bytes, length, length);
    if (is_subject() && shares_memory() && !kSanitized) trap_page(bytes + length / 3);
    const bool done = carry_out([&](mpnd_request* request) {
      return sends ? mpnd_isend(endpoint_, other(), 1, bytes, length, nullptr, request)
                   : mpnd_irecv(endpoint_, other(), 1, 0, bytes, length, nullptr, request);
    });
    if (done) expect_pattern(bytes, length, length);
    payload.fill(0);
    return done;
  }

  bool hand_over(bool gives) {
    begin("a hand-over");
    mpnd_event event{};
    void* gift = nullptr;
    const bool done = carry_out(
        [&](mpnd_request* request) {
          if (!gives) return mpnd_take(endpoint_, other(), 2, 0, nullptr, request);
          if (const mpnd_status status = mpnd_buffer_get(kAccess, &gift)) return status;
          write_pattern(gift, kAccess, 2);
          const mpnd_status status = mpnd_give(endpoint_, other(), 2, gift, kAccess, {}, request);
          if (status < 0) mpnd_buffer_put(gift);
          return status;
        },
        &event);
    if (done && !gives) expect_pattern(event.buffer, kAccess, 2);
    if (done && !gives) ok(watched([&] { return mpnd_release(endpoint_, event.buffer); }));
    return done;
  }

  bool call_handler(size_t length) {
    begin("an active message");
    const auto payload = Payload::of(3, length);
    return carry_out([&](mpnd_request* request) {
      return mpnd_active_send(endpoint_, other(), 0, 3, payload.data(), length, {}, request);
    });
  }

  bool access(uint64_t key) {
    begin("one-sided access");
    const auto source = Payload::of(key, kAccess);
    const Payload copy(kAccess);
    const mpnd_update read{.op = MPND_READ, .type = MPND_UINT64, .count = 4, .result = copy.data()};
    const mpnd_peer to = other();
    const bool done =
        carry_out([&](auto* out) {
          return mpnd_put(endpoint_, to, key, 0, source.data(), kAccess, {}, out);
        }) &&
        carry_out([&](auto* out) {
          return mpnd_get(endpoint_, to, key, 0, copy.data(), kAccess, {}, out);
        }) &&
        carry_out([&](auto* out) { return mpnd_atomic(endpoint_, to, key, 0, &read, {}, out); });
    if (done) copy.expect(key);
    return done;
  }

  bool trade_all() {
    for (const bool leads : {is_subject(), !is_subject()}) {
      for (const size_t length : {8, 12'000, 300'000}) {
        for (const Memory memory : kMemories) {
          if (!trade(leads, length, memory)) return false;
        }
      }
      if (!hand_over(leads)) return false;
      if (leads && !(call_handler(8) && call_handler(kAccess) && access(1) && access(2))) {
        return false;
      }
      if (!trade(leads, 0, Memory::kOrdinary)) return false;
    }
    return true;
  }

  Process& process_;
  Trial& trial_;
  Fault fault_;
  Clock::time_point deadline_ = Clock::now() + std::chrono::nanoseconds(kPatience);
  mpnd_endpoint endpoint_ = nullptr;
  std::vector<pid_t> pids_;
  std::vector<uint64_t> window_ = std::vector<uint64_t>(kAccess / 8);
};

void live_through(Process& process, Trial& trial, Fault fault, uint64_t step_number) {
  const size_t descriptors = open_descriptors();
  Persistent program(process, trial, fault, step_number);
  program.live();
  // Once rank 1 has seen it go, nobody would continue a process that stopped.
  if (fault == Fault::kStop) plan_fault(fault, UINT64_MAX, trial.struck_at);
  program.close();
  mpnd_pool_stats stats{.size = sizeof stats};
  ok(mpnd_purpose_get_stats("requests", &stats));
  equal(stats.pools, 0);
  // The arena stays, and so may the sockets of peers that have yet to let go of our memory.
  if (shares_memory()) at_most(open_descriptors(), descriptors + 1 + 2);
}

void inject_at_each_step(Fault fault) {
  if (!shares_memory() && scale() <= 1) {
    GTEST_SKIP() << "on a network each step takes a second; raise MILLPOND_TEST_SCALE";
  }
  const ScopedSetting spin("MPND_SPIN", "0");
  auto* trial = static_cast<Trial*>(
      mmap(nullptr, sizeof(Trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto stride = static_cast<uint64_t>(1 + 24 / scale());
  uint64_t trials = 0;
  for (uint64_t number = stride == 1 ? seed() - 1 : seed() % stride;; number += stride, ++trials) {
    *trial = {};
    run_bare({3, fault == Fault::kKill ? 0 : -1},
             [&](Process& process) { live_through(process, *trial, fault, number); });
    if (trial->struck_at == nullptr) break;
    ASSERT_FALSE(testing::Test::HasFailure())
        << "at step " << number << ": " << trial->struck_at << ", in " << trial->protocol;
  }
  EXPECT_GT(trials, 0);
  std::printf("%zu steps were struck\n", trials);
  munmap(trial, sizeof(Trial));
}

TEST(Injection, StepThatFailsOnceIsNamedAndLosesNothing) { inject_at_each_step(Fault::kFailOnce); }

TEST(Injection, CallInWhichAllStepsFailFromOneOnEndsCleanly) {
  inject_at_each_step(Fault::kFailFromNow);
}

TEST(Injection, PeerKilledAtAStepFailsItsOwnOperationsAndReturnsItsLoans) {
  inject_at_each_step(Fault::kKill);
}

TEST(Injection, PeerStoppedAtAStepHoldsUpNobodyAndResumesUnharmed) {
  inject_at_each_step(Fault::kStop);
}

}  // namespace
}  // namespace mpnd::test
