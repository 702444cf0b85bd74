// Endpoints that threads share, endpoints of their own, and the progress thread.
#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

constexpr mpnd_endpoint_attr kShared{.flags = MPND_ENDPOINT_SHARED};
constexpr unsigned kThreads = 4;

void trade_many(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag) {
  for (uint64_t i = 0; i < scaled(400); ++i) {
    const size_t length = kLengths[i % 16 == 0 ? i / 16 % 5 : i % 2];
    const auto mine = Payload::of(tag + i, length, kMemories[i % 3 / 2]);
    const Payload theirs(length, kMemories[i % 5 / 3]);
    mpnd_request sending = MPND_NO_REQUEST;
    started(mpnd_isend(endpoint, peer, tag, mine.data(), length, nullptr, &sending));
    ok(mpnd_recv(endpoint, peer, tag, 0, theirs.data(), length, nullptr));
    ok(mpnd_wait(endpoint, sending, kPatience, nullptr));
    theirs.expect(tag + i);
  }
}

TEST(Threads, EachWithItsOwnEndpoint) {
  run({2}, [](Rank& rank) {
    std::array<mpnd_endpoint, kThreads> endpoints{};
    std::array<mpnd_address, kThreads> addresses{};
    on_threads(kThreads, [&](unsigned thread) {
      ok(mpnd_endpoint_open(nullptr, &endpoints[thread]));
      ok(mpnd_endpoint_address(endpoints[thread], &addresses[thread]));
    });
    for (mpnd_address& address : addresses) address = rank.exchange(address)[rank.other()];
    on_threads(kThreads, [&](unsigned thread) {
      mpnd_peer peer = 0;
      ok(mpnd_peer_add(endpoints[thread], &addresses[thread], &peer));
      trade_many(endpoints[thread], peer, thread);
      ok(mpnd_endpoint_close(endpoints[thread]));
    });
  });
}

TEST(Threads, ShareAnEndpointAndAllBlockInIt) {
  for (const char* spin : {"", "0"}) {
    const ScopedSetting setting("MPND_SPIN", spin);
    const auto trade = [](Rank& rank) {
      on_threads(kThreads, [&](unsigned thread) { trade_many(rank, rank.other(), thread); });
    };
    run({2}, trade, kShared);
  }
}

TEST(Threads, SharingAWildcardGetEachMessageOnce) {
  const auto compete = [](Rank& rank) {
    const size_t each = scaled(2000);
    std::vector<std::atomic<int>> seen(kThreads * each);
    on_threads(kThreads, [&](unsigned thread) {
      for (uint64_t i = 0; i < each; ++i) {
        if (rank.number() == 0) rank.send(1, 1, thread * each + i);
        if (rank.number() == 1) equal(seen.at(rank.receive(MPND_ANY_PEER, 1))++, 0);
      }
    });
  };
  run({2}, compete, kShared);
}

TEST(Threads, SleeperIsWokenByAnotherThreadsSendOrCancel) {
  const ScopedSetting never_spin("MPND_SPIN", "0");
  const auto wake = [](Rank& rank) {
    const Payload into(8);
    const std::array requests{rank.irecv(0, 1, into), rank.irecv(0, 2, into)};
    std::jthread sent_to([&] { rank.wait(requests[0]); });
    std::jthread cancelled([&] { rank.wait(requests[1], MPND_ERR_CANCELLED); });
    sleep_ms(20);
    const auto start = Clock::now();
    rank.send(0, 1);
    sent_to.join();
    sleep_ms(20);
    ok(mpnd_cancel(rank, requests[1]));
    cancelled.join();
    holds(Clock::now() - start < std::chrono::nanoseconds(kPatience / 2), "only time woke them");
  };
  run({1}, wake, kShared);
}

TEST(Threads, SendLeftWaitingByOneIsFinishedByAnotherThatWasAsleep) {
  const auto leave = [](Rank& rank) {
    constexpr uint64_t kCount = 2000;
    const auto payload = Payload::of(1, 900);
    rank.greet(rank.other());
    if (rank.number() == 1) {
      rank.barrier();
      for (uint64_t i = 0; i < kCount; ++i) rank.receive(0, 1, payload, 1);
      return rank.send(0, 2);
    }
    const std::jthread sleeper([&] { rank.receive(1, 2); });
    sleep_ms(30);
    for (uint64_t i = 0; i < kCount; ++i) {
      started(mpnd_isend(rank, 1, 1, payload.data(), payload.size(), nullptr, nullptr));
    }
    rank.barrier();
  };
  run({2}, leave, kShared);
}

TEST(Threads, WaiterHeldUpByAFullQueueLetsAnotherThreadEmptyIt) {
  const auto body = [](Rank& rank) {
    constexpr uint64_t kMessages = 8;
    const Queue queue(2, 2);
    const Payload into(kMessages * sizeof(uint64_t));
    const auto options = with({.queue = queue});
    started(mpnd_irecv_multi(rank, 0, 1, 0, into.data(), into.size(), 0, &options, nullptr));
    for (uint64_t i = 0; i <= kMessages; ++i) rank.send(0, i < kMessages ? 1 : 2);
    const std::jthread waiter([&] { ok(mpnd_recv(rank, 0, 2, 0, Payload(8).data(), 8, nullptr)); });
    sleep_ms(10);
    mpnd_event event;
    size_t count = 0;
    for (uint64_t i = 0; i <= kMessages; ++i) {
      ok(mpnd_wait_queue(rank, queue, kPatience, 1, &event, &count));
    }
  };
  run({1}, body, kShared);
}

TEST(ProgressThread, ServesPeersWhileTheProgramMakesNoCall) {
  run_bare({2}, [](Process& process) {
    const ScopedSetting on("MPND_PROGRESS_THREAD", process.number() == 1 ? "on" : "off");
    const Rank rank(process);
    const Window window(rank, kMiB, Memory::kOrdinary);
    const auto payload = Payload::of(rank.number(), kMiB);
    std::atomic<int> handled = 0;
    const mpnd_handler count = [](const mpnd_active*, void* total) {
      ++*static_cast<std::atomic<int>*>(total);
    };
    ok(mpnd_handler_set(rank, 1, count, &handled));
    const mpnd_request receiving = rank.number() == 1 ? rank.irecv(0, 1, payload) : MPND_NO_REQUEST;
    rank.barrier();
    if (rank.number() == 0) {
      rank.wait(rank.isend(1, 1, payload, {.flags = MPND_SYNCHRONOUS}));
      ok(window.put(1, 0, payload.data(), kMiB));
      ok(rank.outcome([&](mpnd_request* request) {
        return mpnd_active_send(rank, 1, 1, 0, nullptr, 0, nullptr, request);
      }));
    }
    rank.barrier();
    if (rank.number() == 0) return;
    rank.wait(receiving);
    payload.expect(0);
    expect_pattern(window.data(), kMiB, 0);
    equal(handled, 1);
  });
}

TEST(ProgressThread, SendsTheBacklogAndSharesTheEndpointWithABusyProgram) {
  const ScopedSetting on("MPND_PROGRESS_THREAD", "on");
  run({2}, [](Rank& rank) {
    trade_many(rank, rank.other(), 1);
    const auto payload = Payload::of(1, 900);
    std::vector<mpnd_request> requests(2000);
    sleep_ms(20);
    for (mpnd_request& request : requests) {
      if (rank.number() == 0) request = rank.isend(1, 2, payload);
      if (rank.number() == 1) rank.receive(0, 2, payload, 1);
    }
    rank.barrier();
    rank.wait_all(requests);
  });
}

TEST(ProgressThread, ExistsOnlyIfAskedForAndTakesNoSignal) {
  REQUIRE_SHARED_MEMORY();  // A network library may have threads of its own.
  run_bare({1}, [](Process& process) {
    std::jthread([] {}).join();  // TSan starts a thread of its own with the program's first.
    const auto threads = [] { return entries_in("/proc/self/task"); };
    sleep_ms(5);
    const size_t before = threads();
    const Rank plain(process);
    trade_every_kind(plain, 0);
    equal(threads(), before);

    const ScopedSetting on("MPND_PROGRESS_THREAD", "on");
    Rank threaded(process);
    equal(threads(), before + 1);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &fatal, nullptr);
    kill(getpid(), SIGUSR1);
    ok(threaded.close());
    plain.progress_until([&] { return threads() == before; });
  });
}

}  // namespace
}  // namespace mpnd::test
