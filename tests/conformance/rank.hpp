// A process with an endpoint that knows every process of its job, each by its number.
#pragma once

#include <span>
#include <thread>

#include "tests/conformance/payload.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {

/// The one transport under test.
inline const char* transport() { return variable_or("MPND_TRANSPORTS", "shm"); }

inline bool shares_memory() { return std::string_view(transport()) == "shm"; }

/// That provider gives a forked child its parent's device, which the kernel refuses it.
inline bool over_libfabric_verbs() {
  return variable_or("MPND_PROVIDER", "") == std::string_view("verbs");
}

#define REQUIRE_SHARED_MEMORY() \
  if (!shares_memory()) GTEST_SKIP() << "only shared memory promises this"

class Rank : public Process {
 public:
  /// All of the job's processes must make one together.
  explicit Rank(const Process& process, mpnd_endpoint_attr attr = {}) : Process(process) {
    attr.size = sizeof attr;
    ok(mpnd_endpoint_open(&attr, &endpoint_));
    mpnd_address mine;
    ok(mpnd_endpoint_address(endpoint_, &mine));
    addresses = exchange(mine);
    for (mpnd_peer expected = 0; const mpnd_address& address : addresses) {
      mpnd_peer peer = MPND_ANY_PEER;
      ok(mpnd_peer_add(endpoint_, &address, &peer));
      equal(peer, expected++);
    }
    pids = exchange(getpid());
  }
  Rank(const Rank&) = delete;
  ~Rank() {
    meet();
    if (endpoint_ != nullptr) ok(close());
  }

  operator mpnd_endpoint() const { return endpoint_; }

  /// The partner in a job of two.
  [[nodiscard]] mpnd_peer other() const { return 1 - number(); }

  mpnd_status close() { return mpnd_endpoint_close(std::exchange(endpoint_, nullptr)); }

  /// A barrier that makes progress while it waits, as Process::barrier does not.
  void meet() const { share(0); }

  /// An exchange that makes progress while it waits.
  template <class T>
  std::vector<T> share(const T& value) const {  // NOLINT(modernize-use-nodiscard)
    return exchange(value, [this](int descriptor) { progress_until_readable(descriptor); });
  }

  /// Trades a message with `peer`, so that what follows does not depend on connecting.
  void greet(mpnd_peer peer) const {
    constexpr uint64_t kGreeting = 0x6772656574;
    send(peer, kGreeting, number());
    equal(receive(peer, kGreeting), peer);
  }

  void send(mpnd_peer peer, uint64_t tag, uint64_t value = 0, Where at = Where::current()) const {
    ok(mpnd_send(endpoint_, peer, tag, &value, sizeof value), at);
  }

  void send(mpnd_peer peer, uint64_t tag, const Payload& payload,
            Where at = Where::current()) const {
    ok(mpnd_send(endpoint_, peer, tag, payload.data(), payload.size()), at);
  }

  uint64_t receive(mpnd_peer peer, uint64_t tag, Where at = Where::current()) const {
    uint64_t value = 0;
    mpnd_request request = MPND_NO_REQUEST;
    started(mpnd_irecv(endpoint_, peer, tag, 0, &value, sizeof value, nullptr, &request), at);
    equal(wait(request, MPND_OK, at).length, sizeof value, at);
    return value;
  }

  /// Receives into all of `payload`, and checks that it then holds `pattern`.
  void receive(mpnd_peer peer, uint64_t tag, const Payload& payload, uint64_t pattern,
               Where at = Where::current()) const {
    equal(wait(irecv(peer, tag, payload, {}, at), MPND_OK, at).length, payload.size(), at);
    payload.expect(pattern, at);
  }

  mpnd_request isend(mpnd_peer peer, uint64_t tag, const Payload& payload,
                     mpnd_options options = {}, Where at = Where::current()) const {
    return start(options, at, [&](const mpnd_options* sized, mpnd_request* request) {
      return mpnd_isend(endpoint_, peer, tag, payload.data(), payload.size(), sized, request);
    });
  }

  mpnd_request irecv(mpnd_peer peer, uint64_t tag, const Payload& payload,
                     mpnd_options options = {}, Where at = Where::current()) const {
    return start(options, at, [&](const mpnd_options* sized, mpnd_request* request) {
      return mpnd_irecv(endpoint_, peer, tag, 0, payload.data(), payload.size(), sized, request);
    });
  }

  mpnd_request give(mpnd_peer peer, uint64_t tag, void* buffer, size_t length,
                    Where at = Where::current()) const {
    return start({}, at, [&](const mpnd_options* sized, mpnd_request* request) {
      return mpnd_give(endpoint_, peer, tag, buffer, length, sized, request);
    });
  }

  [[nodiscard]] mpnd_event take(mpnd_peer peer, uint64_t tag, Where at = Where::current()) const {
    mpnd_request request = MPND_NO_REQUEST;
    started(mpnd_take(endpoint_, peer, tag, 0, nullptr, &request), at);
    return wait(request, MPND_OK, at);
  }

  /// Returns once such a message has arrived, and leaves it unreceived.
  mpnd_event probe(mpnd_peer peer, uint64_t tag, Where at = Where::current()) const {
    mpnd_event event{};
    ok(mpnd_probe(endpoint_, peer, tag, 0, kPatience, &event, nullptr), at);
    return event;
  }

  mpnd_event wait(mpnd_request request, mpnd_status expected = MPND_OK,
                  Where at = Where::current()) const {
    mpnd_event event{};
    is(mpnd_wait(endpoint_, request, kPatience, &event), expected, {}, at);
    is(status_of(event), expected, {}, at);
    return event;
  }

  void wait_all(std::span<mpnd_request> requests, Where at = Where::current()) const {
    ok(mpnd_wait_all(endpoint_, requests.size(), requests.data(), kPatience, nullptr), at);
  }

  /// Calls `attempt` again, after making progress, for as long as it is told to retry.
  template <class Attempt>
  mpnd_status insist(Attempt attempt) const {
    mpnd_status status = attempt();
    for (; status == MPND_ERR_RETRY; status = attempt()) progress();
    return status;
  }

  /// Starts an operation with `attempt(&request)`, and returns how it ends, in the call or later.
  template <class Attempt>
  mpnd_status outcome(Attempt attempt) const {
    mpnd_request request = MPND_NO_REQUEST;
    const mpnd_status status = insist([&] { return attempt(&request); });
    return status == MPND_PENDING ? mpnd_wait(endpoint_, request, kPatience, nullptr) : status;
  }

  void progress_until(const std::function<bool()>& done, Where at = Where::current()) const {
    const auto deadline = Clock::now() + std::chrono::nanoseconds(kPatience);
    while (!done()) {
      holds(Clock::now() < deadline, "waited in vain", at);
      progress();
    }
  }

  /// Gives whatever must not happen a chance to.
  void linger(int milliseconds = 10) const {
    progress();  // The time may be up before the first look.
    const auto end = Clock::now() + std::chrono::milliseconds(milliseconds);
    progress_until([&] { return Clock::now() > end; });
  }

  [[nodiscard]] uint64_t statistic(const char* name, Where at = Where::current()) const {
    uint64_t value = 0;
    ok(mpnd_endpoint_statistic(endpoint_, name, &value), at);
    return value;
  }

  /// The sum over all ranks, which must all ask.
  [[nodiscard]] uint64_t total(uint64_t value) const {
    uint64_t sum = 0;
    for (const uint64_t each : share(value)) sum += each;
    return sum;
  }

  [[nodiscard]] mpnd_peer_info query(mpnd_peer peer) const {
    mpnd_peer_info info{.size = sizeof info};
    ok(mpnd_peer_query(endpoint_, peer, &info));
    return info;
  }

  std::vector<mpnd_address> addresses;
  std::vector<pid_t> pids;

 private:
  template <class Call>
  mpnd_request start(mpnd_options options, Where at, Call call) const {
    mpnd_request request = MPND_NO_REQUEST;
    options = with(options);
    started(insist([&] { return call(&options, &request); }), at);
    return request;
  }

  void progress() const {
    const mpnd_status status = mpnd_progress_wait(endpoint_, kMillisecond);
    if (status != MPND_ERR_TIMEOUT) ok(status);
  }

  void progress_until_readable(int descriptor) const {
    if (endpoint_ == nullptr) return;
    std::array<pollfd, 2> watched{{{descriptor, POLLIN}, {-1, POLLIN}}};
    ok(mpnd_endpoint_descriptor(endpoint_, &watched[1].fd));
    while (watched[0].revents == 0) {
      const bool idle = mpnd_progress(endpoint_) == 0 && mpnd_endpoint_arm(endpoint_) == MPND_OK;
      poll(watched.data(), watched.size(), idle ? 10 : 0);
    }
  }

  mpnd_endpoint endpoint_ = nullptr;
};

class Queue {
 public:
  explicit Queue(size_t capacity, size_t max_capacity = 0) {
    const mpnd_queue_attributes attributes{sizeof attributes, capacity, max_capacity};
    ok(mpnd_queue_create(&attributes, &queue_));
  }
  Queue(const Queue&) = delete;
  /// Also shows that no event and no reservation is left over.
  ~Queue() {
    mpnd_event event;
    is(mpnd_queue_take(queue_, &event), MPND_ERR_EMPTY);
    ok(mpnd_queue_destroy(queue_));
  }

  operator mpnd_queue() const { return queue_; }

  [[nodiscard]] mpnd_event next(const Rank& rank, Where at = Where::current()) const {
    mpnd_event event{};
    size_t count = 0;
    ok(mpnd_wait_queue(rank, queue_, kPatience, 1, &event, &count), at);
    equal(count, 1, at);
    return event;
  }

 private:
  mpnd_queue queue_ = nullptr;
};

/// Runs `body` in processes that have no endpoint yet.
inline void run_bare(Job job, const std::function<void(Process&)>& body) {
  const ScopedSetting only("MPND_TRANSPORTS", transport());
  const ScopedSetting loopback("MPND_INTERFACE", variable_or("MPND_INTERFACE", "lo"));
  // Loading libfabric takes 200 ms, so it is done once, before the children are forked.
  [[maybe_unused]] static const bool loaded = [] {
    mpnd_transport_info ofi{.size = sizeof ofi};
    return transport() == std::string_view("ofi") && !over_libfabric_verbs() &&
           mpnd_transport_query(2, &ofi) == MPND_OK;
  }();
  job.deadline *= static_cast<int>(std::max(1.0, scale()));
  run_processes(job, [&](Process& process) {
    // Traffic within one RDMA device never reaches the wire, where packets can be lost.
    const char* odd = variable_or("MILLPOND_TEST_ODD_INTERFACE", nullptr);
    if (odd != nullptr && process.number() % 2 == 1) ok(mpnd_setting_set("MPND_INTERFACE", odd));
    body(process);
  });
}

/// Runs `body` as every rank.
inline void run(const Job& job, const std::function<void(Rank&)>& body,
                const mpnd_endpoint_attr& attr = {}) {
  run_bare(job, [&](Process& process) {
    Rank rank(process, attr);
    body(rank);
  });
}

using Role = void (*)(Rank&);

/// Runs the first role as rank 0, the second as rank 1, and so on.
inline void run_roles(std::initializer_list<Role> roles, int victim = -1) {
  run({static_cast<unsigned>(roles.size()), victim},
      [&](Rank& rank) { std::data(roles)[rank.number()](rank); });
}

/// Calls `body(length, memory)` for each way of travelling and each kind of memory.
inline void for_each_kind(const std::function<void(size_t, Memory)>& body) {
  for (const size_t length : kLengths) {
    for (const Memory memory : kMemories) {
      SCOPED_TRACE(std::to_string(length) + (memory == Memory::kPooled ? " pooled" : " ordinary"));
      body(length, memory);
    }
  }
}

/// Payloads with the patterns 0, 1, 2 and so on, in both kinds of memory, and now and then large.
inline std::vector<Payload> numbered_payloads(size_t count, size_t usual_length) {
  std::vector<Payload> payloads;
  payloads.reserve(count);
  for (uint64_t i = 0; i < count; ++i) {
    const size_t length = i % (count / 5) == 0 ? kMiB : usual_length;
    payloads.push_back(Payload::of(i, length, kMemories[i % 3 / 2]));
  }
  return payloads;
}

/// Sends every kind of message both ways at once.
inline void trade_every_kind(const Rank& rank, mpnd_peer peer) {
  for_each_kind([&](size_t length, Memory memory) {
    const auto mine = Payload::of(length + rank.number(), length, memory);
    const mpnd_request sending = rank.isend(peer, length, mine);
    rank.receive(peer, length, Payload(length, memory), length + peer);
    rank.wait(sending);
  });
}

/// Runs `body(index)` on `count` threads, and waits for them.
inline void on_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::jthread> threads(count);
  for (unsigned index = 0; index < count; ++index) threads[index] = std::jthread(body, index);
}

inline void spin_for(std::chrono::nanoseconds duration) {
  for (const auto end = Clock::now() + duration; Clock::now() < end;) continue;
}

inline void sleep_ms(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

/// A ping-pong in which each answer comes at a random step of the other side's falling asleep.
inline void rally(const Rank& rank, size_t rounds) {
  std::mt19937_64 random(seed() + rank.number());
  for (uint64_t round = 0; round < rounds; ++round) {
    if (rank.number() == 1) equal(rank.receive(0, 1), round);
    const uint64_t longest = random() % 256 == 0 ? 2 * kMillisecond : 16 << random() % 11;
    spin_for(std::chrono::nanoseconds(random() % longest));
    rank.send(rank.other(), 1, round);
    if (rank.number() == 0) equal(rank.receive(1, 1), round);
  }
}

}  // namespace mpnd::test
