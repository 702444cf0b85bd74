// Closing delivers what was sent, ends what was not, and leaves nothing behind.
#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

TEST(Close, RightAfterASendDeliversItEveryTimeAndLeaksNothing) {
  run({2}, [](Rank& rank) {
    const size_t count = std::max<size_t>(scaled(300), 60);
    size_t descriptors = 0;
    size_t mappings = 0;
    for (uint64_t i = 0; i < count; ++i) {
      const auto payload = Payload::of(i + rank.number(), kLengths[i % 5], kMemories[i % 2]);
      if (rank.number() == 0) {
        mpnd_endpoint brief = nullptr;
        mpnd_peer peer = 0;
        ok(mpnd_endpoint_open(nullptr, &brief));
        ok(mpnd_peer_add(brief, &rank.addresses[1], &peer));
        started(mpnd_isend(brief, peer, i, payload.data(), payload.size(), nullptr, nullptr));
        ok(mpnd_endpoint_close(brief));
      } else {
        rank.receive(MPND_ANY_PEER, i, payload, i);
      }
      if (i != 20 && i != count - 1) continue;
      if (rank.number() == 1) rank.progress_until([&] { return rank.statistic("peers_lost") > i; });
      rank.meet();
      if (i == 20) std::tie(descriptors, mappings) = std::pair(open_descriptors(), open_mappings());
    }
    at_most(open_descriptors(), descriptors + 4);
    if (!kSanitized) at_most(open_mappings(), mappings + 16);
  });
}

TEST(Close, DeliversABacklogAndSendsThatWaitForTheirReceive) {
  run({2}, [](Rank& rank) {
    const std::vector payloads = numbered_payloads(2000, 900);
    if (rank.number() == 0) {
      mpnd_counter counter{};
      for (const Payload& each : payloads) rank.isend(1, 1, each, {.counter = &counter});
      rank.barrier();
      ok(rank.close());
      return equal(counter.done, payloads.size());
    }
    rank.barrier();
    for (uint64_t i = 0; const Payload& each : payloads) {
      rank.receive(0, 1, Payload(each.size()), i++);
    }
    is(mpnd_recv(rank, 0, 1, 0, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
  });
}

TEST(Close, CancelsReceivesAndLetsGoOfQueuesAndRegions) {
  run({2}, [](Rank& rank) {
    const Queue queue(8);
    const Payload into(8);
    mpnd_region region = nullptr;
    uint64_t key = 0;
    ok(mpnd_region_alloc(4096, &region));
    ok(mpnd_expose(rank, region, nullptr, &key));
    rank.send(rank.other(), 2);
    rank.probe(rank.other(), 2);
    for (int i = 0; i < 2; ++i) rank.irecv(MPND_ANY_PEER, 1, into, {.queue = queue});
    rank.irecv(MPND_ANY_PEER, 1, into);
    rank.meet();
    ok(rank.close());
    for (int i = 0; i < 2; ++i) {
      mpnd_event event;
      ok(mpnd_queue_take(queue, &event));
      is(status_of(event), MPND_ERR_CANCELLED);
    }
    mpnd_region_info info{};
    ok(mpnd_region_query(region, &info));
    equal(info.references, 1);
    ok(mpnd_region_release(region));
  });
}

TEST(Close, WithMessagesThatNoPollHasSeenEndsCleanly) {
  run({2}, [](Rank& rank) {
    // The answer confirms all that rank 0 has sent, so it has no reason to poll as it closes.
    if (rank.number() == 1) rank.receive(0, 1);
    rank.send(rank.other(), 1);
    if (rank.number() == 0) rank.receive(1, 1);
    rank.barrier();
    for (int i = 0; rank.number() == 1 && i < 4; ++i) rank.send(0, 2);
    rank.barrier();
    if (rank.number() == 0) return ok(rank.close());
    is(mpnd_recv(rank, 0, 1, 0, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
  });
}

TEST(Close, SilentlyTellsNoQueueOrCounter) {
  const auto close_silently = [](Rank& rank) {
    const Queue queue(8);
    mpnd_counter counter{};
    const Payload into(8);
    rank.irecv(0, 1, into, {.queue = queue, .counter = &counter});
    ok(rank.close());
    equal(counter.done + counter.failed, 0);
  };
  run({1}, close_silently, {.flags = MPND_ENDPOINT_SILENT_CLOSE});
}

TEST(Close, OnBothSidesRightAfterTheirFirstSendsEndsCleanly) {
  run_bare({2}, [](Process& process) {
    for (uint64_t round = 0; round < scaled(200); ++round) {
      Rank rank(process);
      const auto payload = Payload::of(round, kLengths[round % 5], kMemories[round % 2]);
      const mpnd_request sending = rank.isend(rank.other(), 1, payload);
      rank.receive(round % 3 == 0 ? MPND_ANY_PEER : rank.other(), 1, Payload(payload.size()),
                   round);
      if (round % 4 < 2) rank.wait(sending);
      ok(rank.close());
    }
  });
}

TEST(Close, GivesUpAtItsDeadlineAndThePeerNeverGetsReusedMemory) {
  const ScopedSetting deadline("MPND_CLOSE_TIMEOUT", "20ms");
  for (const Memory memory : kMemories) {
    run({2}, [&](Rank& rank) {
      rank.greet(rank.other());
      const auto payload = Payload::of(1, kMiB, memory);
      if (rank.number() == 0) {
        mpnd_counter counter{};
        rank.isend(1, 1, payload, {.counter = &counter});
        is(rank.close(), MPND_ERR_TIMEOUT, "MPND_CLOSE_TIMEOUT");
        equal(counter.failed, 1);
        payload.fill(2);
        return rank.barrier();
      }
      rank.barrier();
      is(mpnd_recv(rank, 0, 1, 0, payload.data(), kMiB, nullptr), MPND_ERR_PEER_LOST);
    });
  }
}

TEST(Close, OnBothSidesWithSendsThatNobodyWillReceiveDoesNotWaitForTheDeadline) {
  const ScopedSetting longer_than_the_test("MPND_CLOSE_TIMEOUT", "600s");
  run({2}, [](Rank& rank) {
    const Payload payload(kMiB);
    mpnd_counter counter{};
    rank.isend(rank.other(), 1, payload, {.counter = &counter});
    rank.meet();
    const mpnd_status status = rank.close();
    if (status != MPND_ERR_PEER_LOST) ok(status);
    equal(counter.failed, 1);
  });
}

TEST(Close, WhileAMessageIsArrivingWritesNothingAfterwards) {
  run_bare({2}, [](Process& process) {
    for (uint64_t round = 0; round < scaled(16); ++round) {
      Rank rank(process);
      rank.greet(rank.other());
      const auto payload = Payload::of(1, 4 * kMiB, kMemories[round % 2]);
      if (rank.number() == 0) {
        const mpnd_status status = mpnd_send(rank, 1, 1, payload.data(), payload.size());
        if (status != MPND_ERR_PEER_LOST) ok(status);
        rank.meet();
        continue;
      }
      rank.probe(0, 1);
      rank.irecv(0, 1, payload);
      for (uint64_t i = 0; i < round / 2; ++i) mpnd_progress(rank);
      ok(rank.close());
      payload.fill(2);
      rank.meet();
      payload.expect(2);
    }
  });
}

}  // namespace
}  // namespace mpnd::test
