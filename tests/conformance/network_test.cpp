// What only a network promises, and what happens when it fails.
#include <netinet/in.h>

#include <millpond/region.hpp>

#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"
#include "transport/net/lifeline.hpp"

namespace mpnd::test {
namespace {

#define REQUIRE_NETWORK() \
  if (shares_memory()) GTEST_SKIP() << "this is about networks"

#define REQUIRE_OWN_NETWORK()                                                 \
  if (shares_memory() || std::getenv("MILLPOND_TEST_OWN_NETWORK") == nullptr) \
  GTEST_SKIP() << "this spoils the network, so it runs under tests/support/own_network"

void shell(const std::string& command) { holds(std::system(command.c_str()) == 0, command); }

sockaddr_in lifeline_of_peer(const Rank& rank, mpnd_peer peer) {
  const sockaddr_storage where = net::lifeline_of(Address::parse(rank.addresses[peer]));
  return reinterpret_cast<const sockaddr_in&>(where);
}

Descriptor call_own_lifeline(const Rank& rank) {
  const sockaddr_in own = lifeline_of_peer(rank, rank.number());
  Descriptor line(socket(AF_INET, SOCK_STREAM, 0), "socket");
  equal(connect(line.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own), 0);
  return line;
}

void lost_because(const Rank& rank, mpnd_peer peer, const char* cause) {
  const mpnd_peer_info info = rank.query(peer);
  equal(info.status, MPND_ERR_PEER_LOST);
  holds(std::strstr(info.detail, cause) != nullptr, info.detail);
}

TEST(Network, BurstSharesPacketsButItsFirstMessageLeavesAtOnce) {
  REQUIRE_NETWORK();
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    rank.meet();
    const auto payload = Payload::of(1, 8);
    const uint64_t before = rank.statistic("packets_sent");
    std::vector<mpnd_request> requests;
    while (rank.number() == 0 && requests.size() < 64)
      requests.push_back(rank.isend(1, 1, payload));
    if (rank.number() == 1) rank.receive(0, 1, payload, 1);
    rank.barrier();
    rank.wait_all(requests);
    for (int i = 1; rank.number() == 1 && i < 64; ++i) rank.receive(0, 1, payload, 1);
    rank.barrier();
    if (rank.number() == 0) equal(rank.statistic("packets_sent") - before, 2);
  });
}

TEST(Network, PooledBuffersAreRegisteredOnceAndReadWithNoCopy) {
  REQUIRE_NETWORK();
  run({2}, [](Rank& rank) {
    const auto mine = Payload::of(rank.number(), kMiB, Memory::kPooled);
    const Payload theirs(kMiB, Memory::kPooled);
    uint64_t registrations = 0;
    for (int round = 0; round < 4; ++round) {
      const mpnd_request sending = rank.isend(rank.other(), 1, mine);
      rank.receive(rank.other(), 1, theirs, rank.other());
      rank.wait(sending);
      if (round == 0) registrations = rank.statistic("registrations");
    }
    equal(rank.statistic("registrations"), registrations);
    equal(rank.statistic("bytes_read_remotely"), 4 * kMiB);
    equal(rank.statistic("bytes_streamed"), 0);
  });
}

TEST(Network, LongAccessesGoStraightToAnAllocatedRegionUntilItIsWithdrawn) {
  REQUIRE_NETWORK();
  run({2}, [](Rank& rank) {
    const mpnd_peer peer = rank.other();
    Window window(rank, 3 * kMiB, Memory::kPooled);
    const auto payload = Payload::of(1, kMiB + 5, Memory::kPooled);
    const Payload back(payload.size(), Memory::kPooled);
    ok(window.put(peer, 0, payload.data(), payload.size()));
    rank.meet();
    const uint64_t offers = rank.statistic("offers_sent");
    ok(window.put(peer, kMiB + 7, payload.data(), payload.size()));
    ok(window.get(peer, kMiB + 7, back.data(), back.size()));
    back.expect(1);
    equal(rank.statistic("bytes_written_remotely"), payload.size());
    equal(rank.statistic("offers_sent"), offers);
    is(window.put(peer, 2 * kMiB, payload.data(), payload.size()), MPND_ERR_RANGE);
    rank.meet();
    window.withdraw();
    rank.barrier();
    payload.fill(2);
    is(window.put(peer, kMiB + 7, payload.data(), payload.size()), MPND_ERR_ACCESS);
    rank.meet();
    expect_pattern(window.data() + kMiB + 7, payload.size(), 1);
  });
}

TEST(Network, OneEndpointUsesSharedMemoryAndTheNetworkAtOnce) {
  REQUIRE_NETWORK();
  run_bare({3}, [](Process& process) {
    const std::string both = std::string("shm,") + transport();
    if (process.number() != 2) ok(mpnd_setting_set("MPND_TRANSPORTS", both.c_str()));
    const Rank rank(process);
    for (mpnd_peer peer = 0; peer < 3; ++peer) {
      if (peer == rank.number()) continue;
      trade_every_kind(rank, peer);
      const bool local = peer != 2 && rank.number() != 2;
      const mpnd_peer_info info = rank.query(peer);
      EXPECT_STREQ(info.transport, local ? "shm" : transport());
      EXPECT_NE(std::strstr(info.detail, local ? "on this host" : "MPND_TRANSPORTS"), nullptr);
    }
  });
}

TEST(Network, PeerWithNoTransportInCommonIsRefusedWithTheReason) {
  REQUIRE_NETWORK();
  run_bare({2}, [](Process& process) {
    if (process.number() == 1) ok(mpnd_setting_set("MPND_TRANSPORTS", "shm"));
    const Rank rank(process);
    is(mpnd_send(rank, rank.other(), 1, nullptr, 0), MPND_ERR_PEER_LOST, "no network");
    EXPECT_STREQ(rank.query(rank.other()).transport, "");
  });
}

TEST(Network, PollingMakesNoSystemCallPerRoundUntilThereIsAPeerOnIt) {
  REQUIRE_NETWORK();
  SKIP_IF_SANITIZED("the sanitizers make system calls");
  run({1}, [](Rank& rank) {
    std::atomic<uint64_t> calls = 0;
    count_system_calls(calls, [&] {
      constexpr int kRounds = 50'000;
      const auto start = Clock::now();
      for (int round = 0; round < kRounds; ++round) equal(mpnd_progress(rank), 0);
      at_most(calls, 8 * (2 + (Clock::now() - start) / std::chrono::milliseconds(1)));
      at_most(calls, kRounds / 4);
    });
  });
}

TEST(Network, CallersThatStallOrTalkNonsenseAreRefusedAndTheJobGoesOn) {
  REQUIRE_NETWORK();
  run({2}, [](Rank& rank) {
    const auto call = [&](const net::Words& words, size_t size) {
      Descriptor line = call_own_lifeline(rank);
      equal(send(line.get(), &words, size, 0), size);
      return line;
    };
    const auto refusal_of = [&](const net::Words& words, size_t size) {
      const Descriptor line = call(words, size);
      net::Notice notice{};
      rank.progress_until(
          [&] { return recv(line.get(), &notice, sizeof notice, MSG_DONTWAIT) > 0; });
      equal(notice.kind, net::Notice::kRefusal);
      return notice.status;
    };
    net::Words words{{net::Notice::kHello}, {.from = rank.addresses[rank.other()], .token = 1}};
    const Descriptor silent = call(words, 0);
    const Descriptor stalled = call(words, sizeof words / 2);
    equal(refusal_of(words, sizeof words), MPND_ERR_PEER_LOST);
    words.greeting.to = Address::parse(rank.addresses[rank.number()]).identity;
    words.greeting.job_key[0] = 'x';
    equal(refusal_of(words, sizeof words), MPND_ERR_ACCESS);
    equal(refusal_of({{net::Notice::kLeaving}}, sizeof(net::Notice)), MPND_ERR_PEER_LOST);
    ++words.notice.version;
    equal(refusal_of(words, sizeof(net::Notice)), MPND_ERR_VERSION);
    equal(rank.statistic("peers_connected"), 0);
    rank.meet();
    trade_every_kind(rank, rank.other());
  });
}

TEST(Network, PeerThatIsSlowToGreetGetsThroughACrowdOfSilentCallers) {
  REQUIRE_NETWORK();
  run({2}, [](Rank& rank) {
    const auto payload = Payload::of(1, 8);
    mpnd_request sending = MPND_NO_REQUEST;
    if (rank.number() == 1) sending = rank.isend(0, 1, payload);
    rank.barrier();
    std::vector<Descriptor> crowd;
    const size_t before = open_descriptors();
    while (rank.number() == 0 && crowd.size() < 300) crowd.push_back(call_own_lifeline(rank));
    if (rank.number() == 0) rank.linger(50);
    at_most(open_descriptors() - before - crowd.size(), 256);
    rank.barrier();
    rank.wait(sending);
    if (rank.number() == 0) rank.wait(rank.irecv(MPND_ANY_PEER, 1, payload));
  });
}

TEST(Network, WrongDeviceOrInterfaceFailsOpeningAndNamesWhatThereIs) {
  REQUIRE_NETWORK();
  run_bare({1}, [](Process&) {
    mpnd_endpoint endpoint = nullptr;
    for (const char* setting : {"MPND_DEVICE", "MPND_INTERFACE"}) {
      const ScopedSetting wrong(setting, "nosuch0");
      is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "nosuch0");
    }
    EXPECT_NE(std::strstr(mpnd_last_error(), "lo"), nullptr);
  });
}

TEST(NetworkFault, LinkThatGoesDownFailsOperationsAndNoReadLandsAfterwards) {
  REQUIRE_OWN_NETWORK();
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  run({2}, [](Rank& rank) {
    const auto payload = Payload::of(rank.number(), 16 * kMiB, Memory::kPooled);
    trade_every_kind(rank, rank.other());
    mpnd_request request = MPND_NO_REQUEST;
    if (rank.number() == 0) request = rank.isend(1, 1, payload);
    rank.barrier();
    if (rank.number() == 1) {
      request = rank.irecv(0, 1, payload);
      rank.linger();
      shell("ip link set lo down");
    }
    rank.barrier();
    rank.wait(request, MPND_ERR_PEER_LOST);
    lost_because(rank, rank.other(), "MPND_NETWORK_TIMEOUT");
    payload.fill(2 + rank.number());
    rank.meet();
    if (rank.number() == 1) shell("ip link set lo up");
    rank.linger(1000);
    payload.expect(2 + rank.number());
  });
}

TEST(NetworkFault, WriteThatALinkCutShortLandsInNoOtherMemoryWhenItIsBack) {
  REQUIRE_OWN_NETWORK();
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  run({2}, [](Rank& rank) {
    const auto payload = Payload::of(1, 16 * kMiB, Memory::kPooled);
    mpnd_region region = nullptr;
    uint64_t key = 0;
    ok(mpnd_region_alloc(payload.size(), &region));
    ok(mpnd_expose(rank, region, nullptr, &key));
    ok(mpnd_region_release(region));
    const uint64_t target = rank.share(key)[0];
    const auto put = [&](mpnd_request* request) {
      return mpnd_put(rank, 0, target, 0, payload.data(), payload.size(), nullptr, request);
    };
    for (int round = 0; rank.number() == 1 && round < 2; ++round) ok(rank.outcome(put));
    rank.meet();
    rank.barrier();
    if (rank.number() == 1) started(put(nullptr));
    // The writer asks, the owner says that the region is open, and the writer fills the sockets.
    for (const mpnd_peer turn : {1, 0, 1}) {
      if (rank.number() == turn) rank.linger(50);
      rank.barrier();
    }
    if (rank.number() == 1) return rank.barrier();
    shell("ip link set lo down");
    rank.progress_until([&] { return rank.query(1).status != MPND_OK; });
    ok(mpnd_withdraw(rank, key));
    const millpond::Region successor = millpond::Region::allocate(payload.size());
    shell("ip link set lo up");
    rank.linger(2500);
    holds(std::ranges::count(successor.bytes(), std::byte{}) == std::ssize(successor.bytes()),
          "the write landed in another region");
    rank.barrier();
  });
}

TEST(NetworkFault, GivingUpOnAPeerInTheMiddleOfAReadHarmsNoOther) {
  REQUIRE_NETWORK();
  run_bare({3, 2}, [](Process& process) {
    if (process.number() == 0) ok(mpnd_setting_set("MPND_PEER_TIMEOUT", "1s"));
    const Rank rank(process);
    const auto payload = Payload::of(1, 16 * kMiB, Memory::kPooled);
    if (rank.number() == 0) trade_every_kind(rank, 2);
    if (rank.number() == 2) {
      trade_every_kind(rank, 0);
      rank.isend(0, 1, payload);
    }
    if (rank.number() == 0) rank.probe(2, 1);
    rank.meet();
    const mpnd_request doomed = rank.number() == 0 ? rank.irecv(2, 1, payload) : MPND_NO_REQUEST;
    // The sender fills its socket, which ends in the middle of an answer, and is heard no more.
    rank.barrier();
    if (rank.number() == 2) rank.linger(50);
    rank.barrier();
    // A device that reads with no help from the sender finishes.
    const mpnd_status status = mpnd_wait(rank, doomed, kPatience, nullptr);
    if (status != MPND_ERR_PEER_LOST) ok(status);
    rank.number() == 2 ? rank.barrier() : rank.meet();
    if (rank.number() == 2) raise(SIGKILL);
    for (int round = 0; round < 3; ++round) {
      if (rank.number() == 1) rank.send(0, 1, payload);
      if (rank.number() == 0) rank.receive(1, 1, Payload(payload.size(), Memory::kPooled), 1);
    }
    trade_every_kind(rank, rank.other());
  });
}

TEST(NetworkFault, PeerThatCannotBeReachedAtAllIsLostByTheDeadline) {
  REQUIRE_OWN_NETWORK();
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  run({2}, [](Rank& rank) {
    if (rank.number() == 1) return rank.barrier();
    shell(
        "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; "
        "policy drop; }'");
    is(mpnd_send(rank, 1, 1, nullptr, 0), MPND_ERR_PEER_LOST, "127.0.0.1 port");
    shell("nft delete table ip cut");
    rank.barrier();
  });
}

TEST(NetworkFault, DeviceThatCarriesNothingWhileTheLifelineHoldsFailsOperations) {
  REQUIRE_OWN_NETWORK();
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    rank.meet();
    if (rank.number() == 1) return;
    const auto port = [&](mpnd_peer of) {
      return std::to_string(ntohs(lifeline_of_peer(rank, of).sin_port));
    };
    const std::string spared = " != { " + port(0) + ", " + port(1) + " }";
    shell(
        "nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; }; "
        "add rule ip cut in tcp sport" +
        spared + " tcp dport" + spared + " drop'");
    const Payload payload(8);
    rank.wait(rank.isend(1, 1, payload, {.flags = MPND_DELIVERED}), MPND_ERR_PEER_LOST);
    lost_because(rank, 1, "it runs");
    shell("nft delete table ip cut");
  });
}

TEST(NetworkFault, BusyPeerOutlastsTheDeadlineAndAnotherDyingInAReadDoesNotHarmIt) {
  REQUIRE_NETWORK();
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  run({3, 2}, [](Rank& rank) {
    const auto payload = Payload::of(1, 2 * kMiB, Memory::kPooled);
    if (rank.number() != 0) {
      trade_every_kind(rank, 0);
      const mpnd_request sending = rank.isend(0, 1, payload);
      rank.meet();
      sleep_ms(rank.number() == 2 ? 100 : 2500);
      if (rank.number() == 2) raise(SIGKILL);
      return void(rank.wait(sending));
    }
    for (const mpnd_peer peer : {1, 2}) trade_every_kind(rank, peer);
    for (const mpnd_peer peer : {1, 2}) rank.probe(peer, 1);
    rank.meet();
    sleep_ms(20);
    const mpnd_request doomed = rank.irecv(2, 1, payload);
    rank.receive(1, 1, Payload(payload.size(), Memory::kPooled), 1);
    // A device that reads with no help from the sender is done before that dies.
    const mpnd_status status = mpnd_wait(rank, doomed, kPatience, nullptr);
    if (status != MPND_ERR_PEER_LOST) ok(status);
  });
}

}  // namespace
}  // namespace mpnd::test
