// The ways in which a program hears of a completion.
#include <numeric>

#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

TEST(Requests, EventDescribesTheOperationAndIsCollectedOnce) {
  run({2}, [](Rank& rank) {
    const Payload into(100);
    const auto from = Payload::of(1, 60);
    int context = 0;
    const mpnd_request receiving = rank.irecv(rank.other(), 9, into, {.context = &context});
    is(mpnd_test(rank, receiving, nullptr), MPND_PENDING);
    is(mpnd_wait(rank, receiving, 0, nullptr), MPND_ERR_TIMEOUT);
    rank.meet();
    const mpnd_event sent = rank.wait(
        rank.isend(rank.other(), 9, from, {.flags = MPND_SYNCHRONOUS, .context = &context}));
    mpnd_event received;
    rank.progress_until([&] { return mpnd_test(rank, receiving, &received) == MPND_OK; });
    for (const mpnd_event& event : {sent, received}) {
      holds(event.context == &context, "wrong context");
      equal(event.peer, rank.other());
      equal(event.tag, 9);
      equal(event.length, 60);
    }
    equal(sent.operation, MPND_OP_SEND);
    equal(received.operation, MPND_OP_RECEIVE);
    holds(received.buffer == into.data(), "wrong buffer");

    const mpnd_request successor = rank.irecv(rank.other(), 10, into);
    is(mpnd_test(rank, receiving, nullptr), MPND_ERR_HANDLE);
    is(mpnd_cancel(rank, receiving), MPND_ERR_HANDLE);
    is(mpnd_test(rank, successor, nullptr), MPND_PENDING);
    ok(mpnd_test(rank, MPND_NO_REQUEST, nullptr));
    ok(mpnd_cancel(rank, successor));
  });
}

TEST(Requests, ReceiveIsPendingEvenIfItsMessageIsThere) {
  run({1}, [](Rank& rank) {
    rank.send(0, 1);
    rank.probe(0, 1);
    uint64_t value = 0;
    mpnd_request request = MPND_NO_REQUEST;
    is(mpnd_irecv(rank, 0, 1, 0, &value, sizeof value, nullptr, &request), MPND_PENDING);
    ok(mpnd_test(rank, request, nullptr));
  });
}

TEST(Requests, WaitAnyCollectsOneAtATime) {
  run({1}, [](Rank& rank) {
    const Payload into(8);
    std::array requests{rank.irecv(0, 0, into), MPND_NO_REQUEST, rank.irecv(0, 2, into)};
    size_t index = 0;
    mpnd_event event;
    const auto wait = [&](uint64_t timeout) {
      return mpnd_wait_any(rank, requests.size(), requests.data(), timeout, &index, &event);
    };
    is(wait(kMillisecond), MPND_ERR_TIMEOUT);
    equal(index, 3);
    rank.send(0, 2);
    ok(wait(kPatience));
    equal(index, 2);
    equal(event.tag, 2);
    equal(requests[2], MPND_NO_REQUEST);
    rank.send(0, 0, Payload(9));
    is(wait(kPatience), MPND_ERR_TRUNCATED);
    equal(index, 0);
    is(wait(MPND_FOREVER), MPND_ERR_EMPTY);
    equal(index, 3);
  });
}

TEST(Requests, WaitAllResumesAfterATimeOutAndReturnsTheFirstFailure) {
  run({1}, [](Rank& rank) {
    const Payload into(8);
    std::array requests{rank.irecv(0, 0, into), MPND_NO_REQUEST, rank.irecv(0, 2, into),
                        rank.irecv(0, 3, into), rank.irecv(0, 4, into)};
    std::array<mpnd_event, 5> events{{{}, {.tag = 99}}};
    const auto wait = [&](uint64_t timeout) {
      return mpnd_wait_all(rank, requests.size(), requests.data(), timeout, events.data());
    };
    rank.send(0, 0);
    is(wait(kMillisecond), MPND_ERR_TIMEOUT);
    rank.send(0, 2, Payload(9));
    ok(mpnd_cancel(rank, requests[3]));
    rank.send(0, 4);
    is(wait(kPatience), MPND_ERR_TRUNCATED);
    for (const mpnd_request request : requests) equal(request, MPND_NO_REQUEST);
    equal(events[0].length, 8);
    equal(events[1].tag, 99);
    equal(events[2].length, 9);
    is(status_of(events[3]), MPND_ERR_CANCELLED);
    equal(events[4].tag, 4);
  });
}

TEST(Requests, ThoseNobodyAskedForFreeThemselvesAndTheRestHaveALimit) {
  const ScopedSetting limit("MPND_REQUESTS_MAX", "64");
  run({1}, [](Rank& rank) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < 1000; ++i) {
      started(mpnd_irecv(rank, 0, 1, 0, &value, sizeof value, nullptr, nullptr));
      rank.send(0, 1, i);
      rank.progress_until([&] { return value == i; });
    }
    size_t accepted = 0;
    while (mpnd_irecv(rank, 0, 2, 0, &value, sizeof value, nullptr, nullptr) == MPND_PENDING) {
      at_most(++accepted, 64);
    }
    EXPECT_NE(std::strstr(mpnd_last_error(), "MPND_REQUESTS_MAX"), nullptr) << mpnd_last_error();
    equal(accepted, 64);
    ok(rank.close());
  });
}

/// Starts 1,000 operations that report to an 8-slot queue, and takes events only when it must.
void overfill_queue(const Rank& rank, size_t max_capacity) {
  constexpr size_t kOperations = 1000;
  const Queue queue(8, max_capacity);
  std::vector<uint64_t> values(kOperations);
  if (rank.number() == 0) std::iota(values.begin(), values.end(), 0);
  std::vector<int> heard(kOperations);
  size_t taken = 0;
  const auto take = [&] {
    const mpnd_event event = queue.next(rank);
    ok(status_of(event));
    equal(++*static_cast<int*>(event.context), 1);
    ++taken;
  };
  for (size_t i = 0; i < kOperations;) {
    const auto options = with({.context = &heard[i], .queue = queue});
    const mpnd_status status = rank.number() == 0
                                   ? mpnd_isend(rank, 1, 1, &values[i], 8, &options, nullptr)
                                   : mpnd_irecv(rank, 0, 1, 0, &values[i], 8, &options, nullptr);
    if (status == MPND_ERR_RETRY) {
      take();
      continue;
    }
    started(status);
    if (++i == 300 && max_capacity == 0) ok(mpnd_queue_resize(queue, 600));
  }
  holds((taken > 0) == (max_capacity != 0), "only a queue that cannot grow pushes back");
  while (taken < kOperations) take();
  for (size_t i = 0; i < kOperations; ++i) equal(values[i], i);
}

TEST(Queues, EightSlotsGrowToHoldAThousandOperations) {
  run({2}, [](Rank& rank) { overfill_queue(rank, 0); });
}

TEST(Queues, EightSlotsThatCannotGrowPushBackAndLoseNothing) {
  run({2}, [](Rank& rank) { overfill_queue(rank, 8); });
}

TEST(Queues, QueueCounterAndCallbackEachHearOnceOrOnlyOfErrors) {
  run({2}, [](Rank& rank) {
    const Queue queue(8);
    mpnd_counter counter{};
    uint64_t calls = 0;
    mpnd_options options{.context = &calls, .queue = queue, .counter = &counter};
    options.callback = [](const mpnd_event* event) { ++*static_cast<uint64_t*>(event->context); };
    for_each_kind([&](size_t length, Memory memory) {
      const Payload from(length, memory);
      const Payload into(length, memory);
      const Payload cut(length - 1, memory);
      counter = {};
      calls = 0;
      for (const uint64_t flags : {0, +MPND_ERRORS_ONLY}) {
        options.flags = flags;
        for (const Payload* payload : {&into, &cut}) {
          rank.isend(rank.other(), 1, from, options);
          rank.irecv(rank.other(), 1, *payload, options);
        }
        ok(mpnd_wait_counter(rank, &counter, flags == 0 ? 4 : 8, kPatience));
      }
      is(mpnd_wait_counter(rank, &counter, 9, 0), MPND_ERR_TIMEOUT);
      equal(counter.done, 6);
      equal(counter.failed, 2);
      equal(calls, 5);
      std::array<mpnd_event, 8> events;
      size_t count = 0;
      ok(mpnd_wait_queue(rank, queue, 0, events.size(), events.data(), &count));
      equal(count, 5);
      is(status_of(events[4]), MPND_ERR_TRUNCATED);
      is(mpnd_wait_queue(rank, queue, 0, events.size(), events.data(), &count), MPND_ERR_TIMEOUT);
    });
  });
}

TEST(Requests, OneThatIsUnderWayOrDoneCanStillReportToAQueue) {
  run({2}, [](Rank& rank) {
    mpnd_queue queue = nullptr;
    ok(mpnd_queue_create(nullptr, &queue));
    for (const size_t size : {60, 300'000}) {
      const auto from = Payload::of(1, size);
      const Payload early(size);
      const Payload late(size);
      std::array requests{rank.irecv(rank.other(), 1, early), rank.irecv(rank.other(), 2, late)};
      rank.wait(rank.isend(rank.other(), 1, from, {.flags = MPND_SYNCHRONOUS}));
      rank.meet();
      is(mpnd_report_to(rank, requests[0], nullptr, nullptr), MPND_ERR_HANDLE);
      for (mpnd_request& request : requests) ok(mpnd_report_to(rank, request, queue, &request));
      is(mpnd_report_to(rank, requests[1], queue, nullptr), MPND_ERR_ARGUMENT);
      rank.meet();
      rank.wait(rank.isend(rank.other(), 2, from));
      for (const mpnd_request& request : requests) {
        mpnd_event event;
        size_t count = 0;
        ok(mpnd_wait_queue(rank, queue, kPatience, 1, &event, &count));
        holds(event.context == &request, "wrong context");
        equal(event.length, size);
        is(mpnd_test(rank, request, nullptr), MPND_ERR_HANDLE);
      }
    }
    ok(mpnd_queue_destroy(queue));
  });
}

/// Answers each number with the next, from a callback.
struct Rally {
  const Rank& rank;
  uint64_t last;
  uint64_t value = 0;

  void post() {
    const auto options = with({.context = this, .callback = &Rally::hear});
    started(mpnd_irecv(rank, rank.other(), 1, 0, &value, sizeof value, &options, nullptr));
  }

  static void hear(const mpnd_event* event) {
    Rally& rally = *static_cast<Rally*>(event->context);
    const uint64_t answer = rally.value + 1;
    is(mpnd_recv(rally.rank, 0, 99, 0, nullptr, 0, nullptr), MPND_ERR_BUSY);
    is(mpnd_endpoint_close(rally.rank), MPND_ERR_BUSY);
    if (answer < rally.last) rally.post();
    if (answer > rally.last) return;
    ok(mpnd_inject(rally.rank, event->peer, 1, &answer, sizeof answer, nullptr));
  }
};

TEST(Callbacks, MayStartOperationsButNotWaitOrClose) {
  for (const uint64_t flags : {0, +MPND_ENDPOINT_SHARED}) {
    const auto play = [](Rank& rank) {
      rank.greet(rank.other());
      Rally rally{rank, 200};
      rally.post();
      if (rank.number() == 0) rank.send(1, 1, 1);
      rank.progress_until([&] { return rally.value + 1 >= rally.last; });
    };
    run({2}, play, {.flags = flags});
  }
}

TEST(Callbacks, ChainThroughWaitingMessagesDoesNotGrowTheStack) {
  run({1}, [](Rank& rank) {
    static mpnd_endpoint endpoint = rank;
    static size_t left = scaled(100'000);
    static mpnd_options options = with({.callback = [](const mpnd_event*) {
      if (--left > 0) started(mpnd_irecv(endpoint, 0, 1, 0, nullptr, 0, &options, nullptr));
    }});
    for (size_t i = 0; i < left; ++i) ok(mpnd_send(rank, 0, 1, nullptr, 0));
    started(mpnd_irecv(rank, 0, 1, 0, nullptr, 0, &options, nullptr));
    rank.progress_until([] { return left == 0; });
  });
}

}  // namespace
}  // namespace mpnd::test
