// A cancelled operation completes once, and its message is not lost.
#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

TEST(Cancel, ReceiveLeavesItsMessageToTheNextUnlessTooLate) {
  run({1}, [](Rank& rank) {
    const Payload cancelled(8);
    const Payload kept(8);
    const mpnd_request first = rank.irecv(0, 1, cancelled);
    const mpnd_request second = rank.irecv(0, 1, kept);
    ok(mpnd_cancel(rank, first));
    rank.send(0, 1, Payload::of(1, 8));
    rank.progress_until([&] { return rank.statistic("messages_received") == 1; });
    is(mpnd_cancel(rank, second), MPND_ERR_BUSY);
    rank.wait(first, MPND_ERR_CANCELLED);
    rank.wait(second);
    cancelled.expect_untouched();
    kept.expect(1);
  });
}

TEST(Cancel, ReceivesAreFoundByTheirContextOldestFirst) {
  run({1}, [](Rank& rank) {
    const Payload into(8);
    int context = 0;
    rank.irecv(0, 1, into);
    for (const mpnd_request posted : {rank.irecv(0, 2, into, {.context = &context}),
                                      rank.irecv(MPND_ANY_PEER, 3, into, {.context = &context})}) {
      mpnd_request found = MPND_NO_REQUEST;
      ok(mpnd_find_receive(rank, &context, &found));
      equal(found, posted);
      ok(mpnd_cancel(rank, found));
    }
    mpnd_request none = MPND_NO_REQUEST;
    is(mpnd_find_receive(rank, &context, &none), MPND_ERR_EMPTY);
  });
}

TEST(Cancel, RacingWithArrivalGivesOneCompletionAndNoLateWrite) {
  run({2}, [](Rank& rank) {
    std::mt19937_64 random(seed());
    for (uint64_t round = 0; round < scaled(1500); ++round) {
      const size_t length = kLengths[random() % 5];
      const Memory memory = kMemories[random() % 2];
      const std::chrono::nanoseconds delay(random() % (size_t{100} << random() % 9));
      const auto payload = Payload::of(round, length, memory);
      if (rank.number() == 0) {
        rank.receive(1, 0);
        rank.send(1, 1, payload);
        continue;
      }
      const Payload into(length, memory);
      mpnd_counter counter{};
      const mpnd_request request = rank.irecv(0, 1, into, {.counter = &counter});
      rank.send(0, 0);
      spin_for(delay);
      mpnd_progress(rank);
      const mpnd_status status = counter.done == 0 ? mpnd_cancel(rank, request) : MPND_ERR_BUSY;
      ok(mpnd_wait_counter(rank, &counter, 1, kPatience));
      if (status == MPND_OK) {
        rank.receive(0, 1, Payload(length), round);
        into.expect_untouched();
      } else {
        is(status, MPND_ERR_BUSY);
        into.expect(round);
      }
      equal(counter.failed, status == MPND_OK);
      equal(counter.done, status != MPND_OK);
    }
  });
}

TEST(Cancel, SendIsEitherCancelledOrDelivered) {
  run({2}, [](Rank& rank) {
    constexpr uint64_t kCount =
        3000;  // More than a transport holds for a peer that is not running.
    rank.greet(rank.other());
    const auto payload = Payload::of(1, 900);
    std::vector<mpnd_request> requests(kCount);
    uint64_t cancelled = 0;
    rank.barrier();
    if (rank.number() == 0) {
      for (uint64_t i = 0; i < kCount; ++i) requests[i] = rank.isend(1, i, payload);
      for (uint64_t i = 1; i < kCount; i += 2) {
        if (requests[i] == MPND_NO_REQUEST || mpnd_cancel(rank, requests[i]) != MPND_OK) continue;
        rank.wait(std::exchange(requests[i], MPND_NO_REQUEST), MPND_ERR_CANCELLED);
        ++cancelled;
      }
    }
    cancelled = rank.exchange(cancelled)[0];
    holds(cancelled > 0 || !shares_memory(), "no send was still waiting");
    if (rank.number() == 0) {
      rank.wait_all(requests);
      return rank.send(1, kCount);
    }
    uint64_t arrived = 0;
    for (mpnd_event event{}; event.tag != kCount; ++arrived) {
      ok(mpnd_recv(rank, 0, 0, MPND_ANY_TAG, payload.data(), payload.size(), &event));
    }
    equal(arrived + cancelled, kCount + 1);
  });
}

}  // namespace
}  // namespace mpnd::test
