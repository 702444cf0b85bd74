// The modes of sending, and when each completes.
#include "tests/conformance/window.hpp"

namespace mpnd::test {
namespace {

TEST(Sending, SmallSendFinishesInTheCallAndArrivesWithoutAnother) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    if (rank.number() == 0) {
      const uint64_t value = 42;
      mpnd_request request = 12345;
      ok(mpnd_isend(rank, 1, 1, &value, sizeof value, nullptr, &request));
      equal(request, MPND_NO_REQUEST);
    } else {
      equal(rank.receive(0, 1), 42);
    }
    rank.barrier();
  });
}

TEST(Sending, FirstSendDoesNotWaitForThePeerToRun) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    if (rank.number() == 0) rank.send(1, 1, 42);
    rank.barrier();
    if (rank.number() == 1) equal(rank.receive(0, 1), 42);
    rank.barrier();
  });
}

TEST(Sending, SynchronousCompletesOnlyOnceMatched) {
  run({2}, [](Rank& rank) {
    for (const size_t length : {size_t{0}, size_t{8}, size_t{3000}, kMiB}) {
      const auto payload = Payload::of(rank.number(), length);
      mpnd_request request = MPND_NO_REQUEST;
      if (rank.number() == 0) request = rank.isend(1, 1, payload, {.flags = MPND_SYNCHRONOUS});
      if (rank.number() == 1) rank.probe(0, 1);
      rank.meet();
      if (rank.number() == 0) is(mpnd_wait(rank, request, kMillisecond, nullptr), MPND_ERR_TIMEOUT);
      rank.meet();
      if (rank.number() == 1) rank.receive(0, 1, payload, 0);
      rank.wait(request);
    }
  });
}

TEST(Sending, DeliveredCompletesOnceThePeerHasItThoughUnmatched) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    const auto payload = Payload::of(rank.number(), 200);
    rank.barrier();
    mpnd_request request = MPND_NO_REQUEST;
    if (rank.number() == 0) {
      request = rank.isend(1, 1, payload, {.flags = MPND_DELIVERED});
      is(mpnd_wait(rank, request, 5 * kMillisecond, nullptr), MPND_ERR_TIMEOUT);
    }
    rank.barrier();
    rank.wait(request);
    rank.meet();
    if (rank.number() == 1) rank.receive(0, 1, payload, 0);
  });
}

TEST(Sending, ImmediateDataTravelsWithEveryKindOfMessage) {
  run({2}, [](Rank& rank) {
    const auto check = [&](size_t length, Memory memory) {
      const auto payload = Payload::of(rank.number(), length, memory);
      for (const uint64_t flags : {0, +MPND_WITH_DATA, MPND_WITH_DATA | MPND_SYNCHRONOUS}) {
        if (rank.number() == 0) {
          rank.wait(rank.isend(1, 1, payload, {.flags = flags, .data = ~length}));
          continue;
        }
        const mpnd_event probed = memory == Memory::kPooled ? rank.probe(0, 1) : mpnd_event{};
        const mpnd_event event = rank.wait(rank.irecv(0, 1, payload));
        payload.expect(0);
        equal(event.flags, flags == 0 ? 0 : MPND_EVENT_DATA);
        if (flags == 0) continue;
        equal(event.data, ~length);
        if (memory == Memory::kPooled) equal(probed.data, ~length);
      }
    };
    for_each_kind(check);
    for (size_t length = 0; length <= 64; ++length) check(length, Memory::kOrdinary);
  });
}

TEST(Sending, CopyLetsTheBufferOfASendOrAPutBeReusedAtOnce) {
  run({2}, [](Rank& rank) {
    const Window window(rank, 2 * kMiB, Memory::kOrdinary);
    const mpnd_peer peer = rank.other();
    const auto options = with({.flags = MPND_COPY});
    for_each_kind([&](size_t length, Memory memory) {
      const auto payload = Payload::of(length, length, memory);
      started(
          mpnd_put(rank, peer, window.keys[peer], 0, payload.data(), length, &options, nullptr));
      ok(mpnd_fence(rank, peer));
      const mpnd_request sending = rank.isend(peer, 1, payload, options);
      payload.fill(0);
      rank.receive(peer, 1, Payload(length), length);
      expect_pattern(window.data(), length, length);
      rank.wait(sending);
      rank.meet();
    });
  });
}

TEST(Sending, InjectSendsInTheCallOrNotAtAll) {
  run({2}, [](Rank& rank) {
    const auto length_of = [](uint64_t i) {
      return i % 2 == 0 ? i % 100 : MPND_INJECT_MAX - i % 9;
    };
    const Payload payload(MPND_INJECT_MAX + 1);
    refused(mpnd_inject(rank, rank.other(), 1, payload.data(), payload.size(), nullptr));
    for (uint64_t i = 0; i < scaled(1000); ++i) {
      if (rank.number() == 0) {
        payload.fill(i);
        ok(rank.insist([&] {
          return mpnd_inject(rank, 1, 1, payload.data(), length_of(i), i % 3 == 0 ? &i : nullptr);
        }));
        continue;
      }
      const mpnd_event event = rank.wait(rank.irecv(0, 1, payload));
      equal(event.length, length_of(i));
      expect_pattern(payload.data(), event.length, i);
      equal(event.flags, i % 3 == 0 ? MPND_EVENT_DATA : 0);
      if (i % 3 == 0) equal(event.data, i);
    }
  });
}

TEST(Sending, MorePacksMessagesAndKeepsTheirOrder) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    for (const size_t burst : {2, 3, 64, 500}) {
      std::vector<Payload> payloads;
      std::vector<mpnd_request> requests;
      for (uint64_t i = 0; i < burst; ++i) {
        payloads.push_back(Payload::of(i + rank.number(), i % 41 == 40 ? 2000 : i % 20));
        const uint64_t flags = (i + 1 < burst ? MPND_MORE : 0) | (i % 7 == 6 ? MPND_WITH_DATA : 0);
        requests.push_back(rank.number() == 0 ? rank.isend(1, 1, payloads.back(), {.flags = flags})
                                              : rank.irecv(0, 1, payloads.back()));
      }
      rank.wait_all(requests);
      for (uint64_t i = 0; const Payload& each : payloads) each.expect(i++);
      rank.barrier();
    }
    holds(rank.total(rank.statistic("batches_sent")) > 0, "nothing was packed");
  });
}

TEST(Sending, MoreWithNothingAfterItLeavesAtTheNextProgress) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    const auto payload = Payload::of(1, 8);
    const mpnd_request request = rank.isend(rank.other(), 1, payload, {.flags = MPND_MORE});
    rank.receive(rank.other(), 1, Payload(8), 1);
    rank.wait(request);
  });
}

}  // namespace
}  // namespace mpnd::test
