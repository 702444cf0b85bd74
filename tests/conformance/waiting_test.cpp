// Waiters sleep, and whatever they wait for wakes them.
#include <sys/epoll.h>
#include <sys/time.h>

#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

TEST(Waiting, IdleWaiterSleepsOnceAndIsWokenByAMessage) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    if (rank.number() == 1) {
      sleep_ms(300);
      return rank.send(0, 1);
    }
    const uint64_t sleeps = rank.statistic("sleeps");
    const std::clock_t used = std::clock();
    rank.receive(1, 1);
    holds(rank.statistic("sleeps") > sleeps, "never slept");
    at_most(rank.statistic("sleeps") - sleeps, 12);
    used_at_most(used, 33);
  });
}

TEST(Waiting, ForACounterOrAQueueSleepsToo) {
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    const Queue queue(8);
    const mpnd_counter counter{};
    mpnd_event event;
    size_t count = 0;
    const std::clock_t used = std::clock();
    is(mpnd_wait_counter(rank, &counter, 1, 100 * kMillisecond), MPND_ERR_TIMEOUT);
    is(mpnd_wait_queue(rank, queue, 100 * kMillisecond, 1, &event, &count), MPND_ERR_TIMEOUT);
    used_at_most(used, 20);
    const std::jthread poster([&] {
      sleep_ms(5);
      const mpnd_event own{.tag = 7};
      ok(mpnd_queue_post(queue, &own));
    });
    equal(queue.next(rank).tag, 7);
  });
}

TEST(Waiting, TimeOutsLastAsLongAsAsked) {
  run({1}, [](Rank& rank) {
    const Payload into(8);
    const mpnd_request request = rank.irecv(0, 1, into);
    rank.linger(1);
    for (const uint64_t timeout : {uint64_t{1}, kMillisecond / 20, 5 * kMillisecond / 2}) {
      const auto start = Clock::now();
      is(mpnd_wait(rank, request, timeout, nullptr), MPND_ERR_TIMEOUT);
      is(mpnd_progress_wait(rank, timeout), MPND_ERR_TIMEOUT);
      at_most(2 * timeout, std::chrono::nanoseconds(Clock::now() - start).count());
    }
    equal(mpnd_progress(rank), 0);
    rank.send(0, 1);
    ok(mpnd_wait(rank, request, MPND_FOREVER - 1, nullptr));
  });
}

TEST(Waiting, NoWakeUpIsLostWhenEveryWaitSleeps) {
  const ScopedSetting never_spin("MPND_SPIN", "0");
  run({2}, [](Rank& rank) {
    rally(rank, scaled(10'000));
    holds(rank.total(rank.statistic("sleeps")) > 0, "nobody slept");
  });
}

TEST(Waiting, SenderAsleepForWantOfRoomIsWokenByTheReceiver) {
  const ScopedSetting never_spin("MPND_SPIN", "0");
  run({2}, [](Rank& rank) {
    for (const size_t length : {900, 12'000}) {
      const Payload payload(length);
      for (uint64_t i = 0; i < 1000; ++i) {
        if (rank.number() == 1 && i % 400 == 0) sleep_ms(15);
        if (rank.number() == 0) payload.fill(i);
        rank.number() == 0 ? rank.send(1, 1, payload) : rank.receive(0, 1, payload, i);
      }
    }
  });
}

TEST(Waiting, StormOfSignalsFailsNoCallAndShortensNoWait) {
  const ScopedSetting never_spin("MPND_SPIN", "0");
  run_bare({2}, [](Process& process) {
    struct sigaction without_restart{};
    without_restart.sa_handler = [](int) {};
    sigaction(SIGALRM, &without_restart, nullptr);
    const itimerval often{{.tv_usec = 300}, {.tv_usec = 300}};
    setitimer(ITIMER_REAL, &often, nullptr);
    const Rank rank(process);
    trade_every_kind(rank, rank.other());
    rally(rank, scaled(400));
    const auto start = Clock::now();
    is(mpnd_probe(rank, MPND_ANY_PEER, 99, 0, 20 * kMillisecond, nullptr, nullptr),
       MPND_ERR_TIMEOUT);
    holds(Clock::now() - start >= std::chrono::milliseconds(20), "woke early");
  });
}

/// A program's own event loop, which never lets the library wait.
class EventLoop {
 public:
  explicit EventLoop(const Rank& rank) : rank_(rank) {
    int descriptor = -1;
    ok(mpnd_endpoint_descriptor(rank, &descriptor));
    epoll_event readable{.events = EPOLLIN};
    equal(epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &readable), 0);
  }
  EventLoop(const EventLoop&) = delete;
  ~EventLoop() { close(epoll_); }

  mpnd_status await(mpnd_request request) {
    mpnd_status status = MPND_PENDING;
    while ((status = mpnd_test(rank_, request, nullptr)) == MPND_PENDING) {
      const mpnd_status armed = mpnd_endpoint_arm(rank_);
      if (armed == MPND_ERR_RETRY) continue;
      ok(armed);
      epoll_event event{};
      holds(epoll_wait(epoll_, &event, 1, kPatience / kMillisecond) == 1, "no wake-up came");
      ++wake_ups;
    }
    return status;
  }

  uint64_t wake_ups = 0;

 private:
  const Rank& rank_;
  int epoll_ = epoll_create1(EPOLL_CLOEXEC);
};

TEST(Descriptor, AloneDrivesConnectingAndEveryKindOfMessage) {
  run({2}, [](Rank& rank) {
    EventLoop loop(rank);
    const auto bounce = [&](size_t length, Memory memory) {
      const auto payload = Payload::of(rank.number(), length, memory);
      for (const unsigned sender : {0, 1}) {
        ok(loop.await(rank.number() == sender ? rank.isend(rank.other(), 1, payload)
                                              : rank.irecv(rank.other(), 1, payload)));
      }
      payload.expect(0);
    };
    for_each_kind(bounce);
    for (size_t i = 0; i < scaled(500); ++i) bounce(8, Memory::kOrdinary);
  });
}

TEST(Descriptor, StaysQuietWhileIdleAndTellsOfADeath) {
  for (const char* progress_thread : {"off", "on"}) {
    const ScopedSetting setting("MPND_PROGRESS_THREAD", progress_thread);
    run({2, 1}, [](Rank& rank) {
      rank.greet(rank.other());
      if (rank.number() == 1) {
        sleep_ms(200);
        raise(SIGKILL);
      }
      EventLoop loop(rank);
      const Payload into(8);
      mpnd_request request = MPND_NO_REQUEST;
      const mpnd_status status = mpnd_irecv(rank, 1, 1, 0, into.data(), 8, nullptr, &request);
      is(status == MPND_PENDING ? loop.await(request) : status, MPND_ERR_PEER_LOST);
      // Under rxm a disconnection keeps the descriptor readable until the provider next looks.
      if (variable_or("MPND_PROVIDER", "") != std::string_view("verbs")) at_most(loop.wake_ups, 12);
    });
  }
}

TEST(Descriptor, ArmingFindsAMessageThatCameJustBefore) {
  REQUIRE_SHARED_MEMORY();
  for (const char* progress_thread : {"off", "on"}) {
    const ScopedSetting setting("MPND_PROGRESS_THREAD", progress_thread);
    run({2}, [](Rank& rank) {
      rank.greet(rank.other());
      const Payload into(8);
      const mpnd_request request = rank.irecv(rank.other(), 1, into);
      rank.barrier();
      rank.send(rank.other(), 1);
      rank.barrier();
      sleep_ms(10);  // A progress thread gets to it first.
      is(mpnd_endpoint_arm(rank), MPND_ERR_RETRY);
      ok(mpnd_test(rank, request, nullptr));
    });
  }
}

}  // namespace
}  // namespace mpnd::test
