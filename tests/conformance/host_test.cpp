// Living in someone else's process: forks, sandboxes and low limits.
#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

TEST(Fork, ChildCannotUseOrHarmItsParentsEndpoint) {
  run({2}, [](Rank& rank) {
    trade_every_kind(rank, rank.other());
    const auto large = Payload::of(1, kMiB, Memory::kPooled);
    const mpnd_request sending = rank.isend(rank.other(), 1, large);
    rank.send(rank.other(), 2, 42);
    in_child([&] {
      is(mpnd_send(rank, rank.other(), 2, nullptr, 0), MPND_ERR_HANDLE);
      is(static_cast<mpnd_status>(mpnd_progress(rank)), MPND_ERR_HANDLE);
      is(mpnd_endpoint_close(rank), MPND_ERR_HANDLE);
      refused(mpnd_buffer_put(large.data()));
      for (int i = 0; i < 4; ++i) pooled_pattern(large.size(), 2);
    });
    equal(rank.receive(rank.other(), 2), 42);
    rank.receive(rank.other(), 1, Payload(kMiB), 1);
    rank.wait(sending);
    trade_every_kind(rank, rank.other());
  });
}

TEST(Fork, ChildOpensItsOwnEndpointAndCallsItsParent) {
  if (over_libfabric_verbs()) GTEST_SKIP() << "this provider does not work in a forked child";
  run({1}, [](Rank& rank) {
    trade_every_kind(rank, 0);
    const auto call = [&] {
      mpnd_endpoint own = nullptr;
      mpnd_peer parent = 0;
      ok(mpnd_endpoint_open(nullptr, &own));
      ok(mpnd_peer_add(own, rank.addresses.data(), &parent));
      ok(mpnd_send(own, parent, 1, pooled_pattern(kMiB, 1), kMiB));
      ok(mpnd_endpoint_close(own));
    };
    in_child(call, [&] { rank.receive(MPND_ANY_PEER, 1, Payload(kMiB, Memory::kPooled), 1); });
    holds(rank.query(1).transport == std::string_view(transport()), "the child has no number");
  });
}

std::string transport_detail() {
  mpnd_transport_info info{.size = sizeof info};
  size_t index = 0;
  do {
    ok(mpnd_transport_query(index++, &info));
  } while (info.name != std::string_view(transport()));
  return info.detail;
}

TEST(Sandbox, WithoutProcessVmReadvLargeMessagesTakeAnotherPath) {
  REQUIRE_SHARED_MEMORY();
  for (const bool from_the_start : {true, false}) {
    run_bare({2}, [&](Process& process) {
      if (from_the_start) deny(SYS_process_vm_readv);
      const Rank rank(process);
      rank.greet(rank.other());
      if (!from_the_start) deny(SYS_process_vm_readv);
      const auto payload = Payload::of(rank.number(), 5 * kMiB);
      if (rank.number() == 1) rank.receive(0, 1, payload, 0);
      if (rank.number() == 0) {
        const mpnd_request sending = rank.isend(1, 1, payload);
        sleep_ms(30);  // Long enough for the receiver to try fetching it.
        rank.wait(sending);
      }
      trade_every_kind(rank, rank.other());
      equal(rank.statistic("bytes_fetched"), 0);
      EXPECT_NE(transport_detail().find("process_vm_readv is denied"), std::string::npos);
    });
  }
}

TEST(Sandbox, DirectReadAskedForByNameFailsWhereItIsDenied) {
  REQUIRE_SHARED_MEMORY();
  const ScopedSetting insisted("MPND_SHM_DIRECT_READ", "on");
  run_bare({1}, [](Process&) {
    deny(SYS_process_vm_readv);
    mpnd_endpoint endpoint = nullptr;
    is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "MPND_SHM_DIRECT_READ");
  });
}

TEST(Sandbox, WithoutMembarrierOnEitherSideNoWakeUpIsLost) {
  const ScopedSetting never_spin("MPND_SPIN", "0");
  for (const unsigned confined : {1, 2}) {
    run_bare({2}, [&](Process& process) {
      if (process.number() < confined) {
        for (const uint32_t call : {SYS_membarrier, SYS_mbind, SYS_pidfd_open}) deny(call);
        const bool told = transport_detail().find("membarrier is denied") != std::string::npos;
        holds(told || !shares_memory(), "the transport does not say what it lacks");
      }
      const Rank rank(process);
      trade_every_kind(rank, rank.other());
      rally(rank, scaled(1000));
    });
  }
}

TEST(Sandbox, PeersWithTheSamePidInDifferentNamespacesAreNotMistaken) {
  SKIP_IF_SANITIZED("the sanitizers cannot follow a process into a PID namespace");
  run_bare({2}, [](Process& process) {
    if (unshare(CLONE_NEWPID) != 0) Process::skip("this user cannot make a PID namespace");
    in_child([&] {
      const Rank rank(process);
      equal(rank.pids[0], rank.pids[1]);
      const auto payload = Payload::of(rank.number(), 5 * kMiB);
      if (rank.number() == 1) return rank.receive(0, 1, payload, 0);
      const mpnd_request sending = rank.isend(1, 1, payload);
      sleep_ms(30);
      rank.wait(sending);
    });
  });
}

TEST(Limits, LowAddressSpaceFileSizeAndLockedMemoryAreEnough) {
  SKIP_IF_SANITIZED("the sanitizers need terabytes of address space");
  REQUIRE_SHARED_MEMORY();
  run_bare({2}, [](Process& process) {
    limit(RLIMIT_AS, memory_figure("/proc/self/status", "VmSize:") + 1024 * kMiB);
    limit(RLIMIT_FSIZE, 256 * kMiB);
    limit(RLIMIT_MEMLOCK, 0);
    const Rank rank(process);
    trade_every_kind(rank, rank.other());
  });
}

TEST(Limits, TooFewDescriptorsToOpenIsNamedAndLeaksNone) {
  if (over_libfabric_verbs()) GTEST_SKIP() << "this provider reports it as a lack of permission";
  SKIP_IF_SANITIZED("the sanitizers need descriptors of their own");
  run_bare({1}, [](Process& process) {
    Rank(process).greet(0);  // What the process keeps for good is now open.
    const size_t before = open_descriptors();
    mpnd_status status = MPND_ERR_LIMIT;
    for (rlim_t most = 3; status != MPND_OK; ++most) {
      mpnd_endpoint endpoint = nullptr;
      const rlim_t usual = limit(RLIMIT_NOFILE, most);
      status = mpnd_endpoint_open(nullptr, &endpoint);
      limit(RLIMIT_NOFILE, usual);
      status == MPND_OK ? ok(mpnd_endpoint_close(endpoint)) : is(status, MPND_ERR_LIMIT, "ulimit");
      equal(open_descriptors(), before);
    }
  });
}

TEST(Limits, TooFewDescriptorsToAcceptAPeerIsNamedAndLosesNoMessage) {
  SKIP_IF_SANITIZED("the sanitizers need descriptors of their own");
  REQUIRE_SHARED_MEMORY();
  for (const int spare : {0, 1, 2}) {
    run({2}, [&](Rank& rank) {
      if (rank.number() == 1) rank.send(0, 1, 42);
      rank.barrier();
      if (rank.number() == 1) return;
      const int lowest_free = dup(0);
      close(lowest_free);
      const rlim_t usual = limit(RLIMIT_NOFILE, lowest_free + spare);
      is(mpnd_probe(rank, MPND_ANY_PEER, 1, 0, kPatience, nullptr, nullptr), MPND_ERR_LIMIT,
         "ulimit");
      limit(RLIMIT_NOFILE, usual);
      equal(rank.receive(MPND_ANY_PEER, 1), 42);
    });
  }
}

TEST(Limits, ArenaTooSmallForTheUnexpectedMessagesIsNamedAndLosesNone) {
  const ScopedSetting arena("MPND_ARENA_MAX", "16M");
  run({2}, [](Rank& rank) {
    constexpr uint64_t kCount = 6000;
    const Payload payload(4000);
    if (rank.number() == 1) {
      const mpnd_status status = mpnd_probe(rank, 0, 2, 0, kPatience, nullptr, nullptr);
      refused(status);
      is(status, status, "MPND_ARENA_MAX");
    }
    for (uint64_t i = 0; i < kCount; ++i) {
      if (rank.number() == 0) payload.fill(i);
      rank.number() == 0 ? rank.send(1, 1, payload) : rank.receive(0, 1, payload, i);
    }
  });
}

TEST(Host, KeepsItsSignalHandlersAndHearsNothingUnlessItAsks) {
  run_bare({2}, [](Process& process) {
    const auto handlers = [] {
      std::array<void (*)(int), 32> found{};
      for (int number = 1; number < 32; ++number) {
        struct sigaction action{};
        sigaction(number, nullptr, &action);
        found[number] = action.sa_handler;
      }
      return found;
    };
    const auto before = handlers();
    const ErrorOutput errors;
    for (const bool asked : {false, true}) {
      const ScopedSetting statistics("MPND_STATS", asked ? "on" : "");
      Rank rank(process);
      trade_every_kind(rank, rank.other());
      holds(handlers() == before, "a handler has changed");
      rank.meet();
      ok(rank.close());
      equal(errors.lines_with(asked ? "messages_sent" : ""), asked ? 1 : 0);
    }
  });
}

}  // namespace
}  // namespace mpnd::test
