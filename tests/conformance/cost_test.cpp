// What a message and a peer may cost, counted in calls, bytes and descriptors.
#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

constinit thread_local uint64_t allocations = 0;

/// Two endpoints that one thread drives in turn, so that no count depends on the scheduler.
class Shuttle {
 public:
  explicit Shuttle(const Process& process) : sender_(process), receiver_(process) {
    ok(mpnd_peer_add(sender_, receiver_.addresses.data(), &to_));
    for (const size_t length : {8, 200, 3000, 12'000, 70'000}) {
      for (const Memory memory : kMemories) {
        payloads_.emplace_back(Payload(length, memory), Payload(length, memory));
      }
    }
  }

  /// Moves every kind of message, expected and unexpected, and returns how many that was.
  uint64_t run(size_t rounds) {
    const uint64_t before = receiver_.statistic("messages_received");
    for (size_t round = 0; round < rounds; ++round) {
      for (const auto& [from, into] : payloads_) carry(from, into, round % 2 == 0);
      hand_over();
    }
    return receiver_.statistic("messages_received") - before;
  }

 private:
  void carry(const Payload& from, const Payload& into, bool expected) {
    mpnd_request receiving = MPND_NO_REQUEST;
    if (expected) receiving = receiver_.irecv(MPND_ANY_PEER, 1, into);
    const mpnd_request sending = sender_.isend(to_, 1, from);
    mpnd_progress(receiver_);
    if (!expected) receiving = receiver_.irecv(MPND_ANY_PEER, 1, into);
    finish(sending, receiving);
  }

  void hand_over() {
    mpnd_request taking = MPND_NO_REQUEST;
    started(mpnd_take(receiver_, MPND_ANY_PEER, 1, 0, nullptr, &taking));
    const mpnd_request giving = sender_.give(to_, 1, pooled_pattern(70'000, 1), 70'000);
    ok(mpnd_release(receiver_, finish(giving, taking).buffer));
  }

  mpnd_event finish(mpnd_request sending, mpnd_request receiving) {
    mpnd_event event{};
    mpnd_status received = MPND_PENDING;
    do {
      mpnd_progress(sender_);
    } while ((received = mpnd_test(receiver_, receiving, &event)) == MPND_PENDING);
    mpnd_status sent = MPND_PENDING;
    while ((sent = mpnd_test(sender_, sending, nullptr)) == MPND_PENDING) mpnd_progress(receiver_);
    ok(received);
    ok(sent);
    return event;
  }

  const Rank sender_;
  const Rank receiver_;
  mpnd_peer to_ = 0;
  std::vector<std::pair<Payload, Payload>> payloads_;
};

TEST(SteadyState, MakesNoSystemCallAndNoHeapAllocationPerMessage) {
  REQUIRE_SHARED_MEMORY();
  SKIP_IF_SANITIZED("the sanitizers own the heap, and make system calls");
  run_bare({1}, [](Process& process) {
    std::atomic<uint64_t> calls = 0;
    count_system_calls(calls, [&] {
      Shuttle shuttle(process);
      shuttle.run(200);
      const uint64_t calls_before = calls;
      const uint64_t allocations_before = allocations;
      holds(calls_before > 0 && allocations_before > 0, "the set-up went uncounted");
      const auto start = Clock::now();
      const uint64_t messages = shuttle.run(1000);
      const uint64_t calls_made = calls - calls_before;
      equal(allocations - allocations_before, 0);
      equal(messages, 11'000);
      // Each endpoint looks for new and dead peers now and then, however many messages pass.
      at_most(calls_made, 2 * (1 + (Clock::now() - start) / std::chrono::milliseconds(1)));
      at_most(calls_made, messages / 20);
    });
  });
}

/// Private pages, and this process's share of those that it shares.
size_t proportional_memory() { return memory_figure("/proc/self/smaps_rollup", "Pss:"); }

TEST(Footprint, ConnectedPairAddsUnderFourMebibytes) {
  REQUIRE_SHARED_MEMORY();
  SKIP_IF_SANITIZED("the sanitizers add memory of their own");
  run_bare({2}, [](Process& process) {
    const Payload payload(kMiB);
    const auto resident = [] {
      return memory_figure("/proc/self/status", "RssAnon:") +
             memory_figure("/proc/self/status", "RssShmem:");
    };
    const size_t before = resident();
    const Rank rank(process);
    rally(rank, 200);
    for (const mpnd_peer sender : {0, 1}) {
      if (rank.number() == sender) rank.send(rank.other(), 1, payload);
      if (rank.number() != sender) rank.wait(rank.irecv(sender, 1, payload));
    }
    at_most(resident() - before, 4 * kMiB);
  });
}

/// What mlockall or a core dump would fill, of this process's arena and its peers'.
size_t accessible_arena_bytes() {
  std::ifstream maps("/proc/self/maps");
  size_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == line.npos || line.find("millpond-arena") == line.npos) continue;
    bytes +=
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

TEST(Footprint, OnlyThePartsOfAPeersArenaThatWereUsedAreAccessible) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    const auto payload = Payload::of(1, 64 * kKiB, Memory::kPooled);
    const size_t before = accessible_arena_bytes();
    rank.number() == 0 ? rank.send(1, 1, payload) : rank.receive(0, 1, payload, 1);
    holds(rank.total(accessible_arena_bytes() - before) > 0, "nothing was mapped");
    at_most(accessible_arena_bytes() - before, kMiB);
  });
}

TEST(Footprint, PeersThatCallEachOtherAtOnceKeepOneSocket) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    rank.meet();
    const size_t before = open_descriptors();
    rank.barrier();
    rank.send(rank.other(), 1);
    rank.barrier();
    rank.receive(rank.other(), 1);
    rank.progress_until([&] { return open_descriptors() == before + 2; });  // And its arena.
    trade_every_kind(rank, rank.other());
  });
}

TEST(Footprint, SixtyFourRanksPayForActivePeersOnlyAndRunAllToAllInEightMebibytes) {
  run({kSanitized || scale() < 1 ? 12U : 64U}, [](Rank& rank) {
    const auto shift = [&](unsigned distance, size_t length) {
      const auto mine = Payload::of(rank.number(), length);
      const mpnd_peer from = (rank.number() + rank.size() - distance) % rank.size();
      const mpnd_request sending = rank.isend((rank.number() + distance) % rank.size(), 1, mine);
      rank.receive(from, 1, Payload(length), from);
      rank.wait(sending);
    };
    const size_t descriptors = open_descriptors();
    shift(1, 8);
    equal(rank.statistic("peers_connected"), 2);
    at_most(open_descriptors() - descriptors, 2 * 4);
    rank.meet();
    for (unsigned distance = 1; distance < rank.size(); ++distance) {
      shift(distance, kLengths[distance % 5]);
    }
    rank.meet();
    if (!kSanitized && shares_memory()) at_most(proportional_memory(), 8 * kMiB);
  });
}

TEST(Footprint, EightRanksOnOneCpuGiveWayToEachOther) {
  run_bare({8}, [](Process& process) {
    use_one_cpu();
    const Rank rank(process);
    const std::clock_t start = std::clock();
    const size_t laps = scaled(100);
    for (uint64_t lap = 0; lap < laps; ++lap) {
      if (rank.number() == 0) rank.send(1, 1, lap);
      equal(rank.receive((rank.number() + 7) % 8, 1), lap);
      if (rank.number() != 0) rank.send((rank.number() + 1) % 8, 1, lap);
    }
    // A waiter that only spun would burn a whole time slice, a millisecond or more, each lap.
    used_at_most(start, laps / 2 + (kSanitized ? 200 : 30));
  });
}

}  // namespace
}  // namespace mpnd::test

#if !MILLPOND_TEST_SANITIZED
// These stand in for glibc's allocator throughout the program, to count the calls to it.
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

[[gnu::visibility("default")]] void* malloc(size_t size) noexcept {
  ++mpnd::test::allocations;
  return __libc_malloc(size);
}

[[gnu::visibility("default")]] void* calloc(size_t count, size_t size) noexcept {
  ++mpnd::test::allocations;
  return __libc_calloc(count, size);
}

[[gnu::visibility("default")]] void* realloc(void* memory, size_t size) noexcept {
  ++mpnd::test::allocations;
  return __libc_realloc(memory, size);
}

[[gnu::visibility("default")]] void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++mpnd::test::allocations;
  return __libc_memalign(alignment, size);
}
}
#endif
