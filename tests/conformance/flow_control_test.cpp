// Messages that nobody receives cost bounded memory, and hold up nobody else.
#include <numeric>

#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

constexpr size_t kUnexpectedCap = 4 * kMiB;

/// All ranks repeat `step`, which says how far it has got, until one has warned of its cap and
/// nothing has moved for a while. Stillness alone may be a lost packet's.
void run_to_standstill(const Rank& rank, const ErrorOutput& errors,
                       const std::function<uint64_t()>& step) {
  uint64_t last = 0;
  for (int still = 0; still < 4;) {
    const uint64_t measure = step();
    rank.linger(5);
    const uint64_t now = rank.total(measure + rank.statistic("unexpected_bytes"));
    const bool full = rank.total(errors.lines_with("MPND_UNEXPECTED_MAX")) > 0;
    still = now == std::exchange(last, now) && full ? still + 1 : 0;
  }
}

/// Rank 0 floods rank 1 with `attempt`, while rank 2 has something to say too.
void flood(mpnd_status (*attempt)(const Rank&, const uint64_t*, mpnd_counter*)) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "4M");
  run({3}, [&](Rank& rank) {
    const size_t count = std::max<size_t>(scaled(100'000), 60'000);
    std::vector<uint64_t> values(rank.number() == 0 ? count : 0);
    std::iota(values.begin(), values.end(), 0);
    mpnd_counter counter{};
    size_t sent = 0;
    const ErrorOutput errors;
    run_to_standstill(rank, errors, [&] {
      mpnd_status status = MPND_OK;
      while (sent < values.size() && (status = attempt(rank, &values[sent], &counter)) >= 0) ++sent;
      if (status != MPND_ERR_RETRY) started(status);
      return sent;
    });
    at_most(counter.done, count - 1);

    if (rank.number() != 0) trade_every_kind(rank, 3 - rank.number());
    rank.meet();
    for (; sent < values.size(); ++sent) {
      started(rank.insist([&] { return attempt(rank, &values[sent], &counter); }));
    }
    if (rank.number() == 0) ok(mpnd_wait_counter(rank, &counter, count, MPND_FOREVER));
    for (size_t i = 0; rank.number() == 1 && i < count; ++i) equal(rank.receive(0, 1), i);
    equal(counter.failed, 0);
    at_most(rank.statistic("unexpected_peak"), kUnexpectedCap);
    equal(rank.statistic("unexpected_bytes"), 0);
    equal(rank.total(errors.lines_with("MPND_UNEXPECTED_MAX")), 1);
  });
}

TEST(FlowControl, FloodOfSendsStaysUnderTheCapWarnsOnceAndThenArrivesInOrder) {
  flood([](const Rank& rank, const uint64_t* value, mpnd_counter* counter) {
    const auto options = with({.counter = counter});
    return mpnd_isend(rank, 1, 1, value, sizeof *value, &options, nullptr);
  });
}

TEST(FlowControl, FloodOfInjectsStaysUnderTheCapWarnsOnceAndThenArrivesInOrder) {
  flood([](const Rank& rank, const uint64_t* value, mpnd_counter* counter) {
    const mpnd_status status = mpnd_inject(rank, 1, 1, value, sizeof *value, nullptr);
    counter->done += status == MPND_OK;
    return status;
  });
}

TEST(FlowControl, ManySendersTogetherStayUnderTheCap) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "1M");
  run({7}, [](Rank& rank) {
    const auto payload = Payload::of(rank.number(), 65 + rank.number() * 600);
    uint64_t sent = 0;
    const ErrorOutput errors;
    run_to_standstill(rank, errors, [&] {
      const auto inject = [&] {
        return mpnd_inject(rank, 0, 1, payload.data(), payload.size(), nullptr);
      };
      while (rank.number() != 0 && inject() == MPND_OK) ++sent;
      return sent;
    });
    const std::vector counts = rank.share(sent);
    for (mpnd_peer peer = 1; rank.number() == 0 && peer < rank.size(); ++peer) {
      const Payload into(65 + peer * 600);
      for (uint64_t i = 0; i < counts[peer]; ++i) rank.receive(peer, 1, into, peer);
    }
    at_most(rank.statistic("unexpected_peak"), kMiB);
  });
}

TEST(FlowControl, NoWindowWidensWhileAnotherPeerFillsTheCap) {
  REQUIRE_SHARED_MEMORY();  // A smaller cap has no wide windows, and a lossy network takes too
                            // long.
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "64M");
  run({3}, [](Rank& rank) {
    const Payload payload(MPND_INJECT_MAX);
    const ErrorOutput errors;
    const auto flood_from = [&](mpnd_peer sender) {
      uint64_t sent = 0;
      run_to_standstill(rank, errors, [&] {
        const auto inject = [&] {
          return mpnd_inject(rank, 0, 1, payload.data(), payload.size(), nullptr);
        };
        for (int refusals = 0; rank.number() == sender && refusals < 20; ++refusals) {
          for (; inject() == MPND_OK; ++sent) refusals = 0;
          mpnd_progress_wait(rank, kMillisecond / 4);
        }
        return sent;
      });
      return rank.total(sent) * payload.size();
    };
    flood_from(1);
    // Messages that are received at once bring back credit, and would earn a wider window.
    for (int round = 0; round < 64; ++round) {
      const mpnd_request receive = rank.number() == 0 ? rank.irecv(2, 2, payload) : MPND_NO_REQUEST;
      rank.barrier();
      if (rank.number() == 2) rank.send(0, 2, payload);
      rank.wait(receive);
    }
    at_most(flood_from(2), 256 * kKiB);
  });
}

TEST(FlowControl, BlockingFloodStopsByItselfWellUnderTheCap) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "1M");
  run({2}, [](Rank& rank) {
    constexpr size_t kCount = 10'000;
    const ErrorOutput errors;
    const Payload payload(1000);
    if (rank.number() == 1) {
      rank.meet();
      at_most(rank.statistic("unexpected_peak"), kMiB / 2);
      for (uint64_t i = 0; i < kCount; ++i) rank.receive(0, 1, payload, i);
    }
    bool stopped = false;
    for (uint64_t i = 0; rank.number() == 0 && i < kCount; ++i) {
      payload.fill(i);
      const mpnd_request request = rank.isend(1, 1, payload);
      while (mpnd_test(rank, request, nullptr) == MPND_PENDING) {
        if (rank.statistic("offers_sent") > 0 && !std::exchange(stopped, true)) rank.meet();
        std::this_thread::yield();
      }
    }
    holds(stopped || rank.number() == 1, "no send kept its data");
    equal(errors.lines_with(""), 0);
  });
}

TEST(FlowControl, ReceiverThatWaitsForALaterMessageGetsIt) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "1M");
  run({2}, [](Rank& rank) {
    // Six times the cap in data, but far less in headers, and in both directions at once.
    std::vector<Payload> payloads;
    std::vector<mpnd_request> requests;
    for (uint64_t i = 0; i < 1500; ++i) {
      payloads.push_back(Payload::of(i, 4000, kMemories[i % 2]));
      requests.push_back(rank.isend(rank.other(), i, payloads.back()));
    }
    const Payload into(4000);
    for (uint64_t i = payloads.size(); i-- > 0;) rank.receive(rank.other(), i, into, i);
    rank.wait_all(requests);
    at_most(rank.statistic("unexpected_peak"), kMiB);
  });
}

TEST(FlowControl, SendsFinishInTheCallAgainOnceTheReceiverHasCaughtUp) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "4M");
  run({2}, [](Rank& rank) {
    const Payload payload(1000);
    std::vector<mpnd_request> requests(5000);
    if (rank.number() == 1) rank.probe(0, requests.size() - 1);
    for (uint64_t i = 0; i < requests.size(); ++i) {
      requests[i] = rank.number() == 0 ? rank.isend(1, i, payload) : rank.irecv(0, i, payload);
    }
    rank.wait_all(requests);
    rank.meet();
    rank.greet(rank.other());  // Both send first, which would hang if either kept its data.
  });
}

TEST(FlowControl, AnswersPassAFloodThatHasReachedTheCap) {
  const ScopedSetting cap("MPND_UNEXPECTED_MAX", "4M");
  run({2}, [](Rank& rank) {
    const auto large = Payload::of(rank.number(), kMiB);
    uint64_t sent = 0;
    const ErrorOutput errors;
    run_to_standstill(rank, errors, [&] {
      while (rank.number() == 0 && mpnd_inject(rank, 1, 1, &sent, 8, nullptr) == MPND_OK) ++sent;
      return sent;
    });
    // Rank 1 can finish this only if rank 0's answers get past its stalled messages.
    if (rank.number() == 0) rank.receive(1, 2, large, 1);
    if (rank.number() == 1) rank.wait(rank.isend(0, 2, large, {.flags = MPND_SYNCHRONOUS}));
    sent = rank.total(sent);
    for (uint64_t i = 0; rank.number() == 1 && i < sent; ++i) equal(rank.receive(0, 1), i);
  });
}

TEST(FlowControl, MessageThatAFullQueueHoldsUpHoldsUpNoOtherPeer) {
  REQUIRE_SHARED_MEMORY();
  run({3}, [](Rank& rank) {
    constexpr uint64_t kMessages = 8;
    if (rank.number() == 1) {
      for (uint64_t i = 0; i < kMessages; ++i) rank.send(0, 1, i);
    }
    rank.barrier();
    const Payload large(kMiB);
    if (rank.number() == 2) {
      rank.barrier();
      rank.send(0, 2, large);
    }
    if (rank.number() == 1) rank.barrier();
    if (rank.number() != 0) return;
    const Queue queue(2, 2);
    const Payload into(kMessages * sizeof(uint64_t));
    const auto options = with({.queue = queue});
    started(mpnd_irecv_multi(rank, 1, 1, 0, into.data(), into.size(), 0, &options, nullptr));
    while (mpnd_progress(rank) != MPND_ERR_RETRY) continue;
    rank.barrier();
    ok(mpnd_recv(rank, 2, 2, 0, large.data(), kMiB, nullptr));
    for (uint64_t i = 0; i <= kMessages; ++i) ok(status_of(queue.next(rank)));
  });
}

}  // namespace
}  // namespace mpnd::test
