// A peer that dies fails its own operations and no others. One that is only slow fails none.
#include <ctime>

#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

void await_loss(const Rank& rank, mpnd_peer peer, Where at = Where::current()) {
  rank.progress_until([&] { return rank.query(peer).status != MPND_OK; }, at);
}

void die_in(std::chrono::nanoseconds delay) {
  sigevent notice{};
  notice.sigev_notify = SIGEV_SIGNAL;
  notice.sigev_signo = SIGKILL;
  timer_t timer = nullptr;
  const itimerspec when{.it_value = {.tv_nsec = delay.count() + 1}};
  equal(timer_create(CLOCK_MONOTONIC, &notice, &timer), 0);
  equal(timer_settime(timer, 0, &when, nullptr), 0);
}

TEST(PeerDeath, FailsEveryKindOfOperationOnItAndNoOther) {
  run({3, 2}, [](Rank& rank) {
    const Window window(rank, kMiB, Memory::kOrdinary);
    for (const mpnd_peer peer : {0, 1, 2}) rank.greet(peer);
    rank.meet();
    rank.barrier();
    if (rank.number() == 2) {
      rank.barrier();
      raise(SIGKILL);
    }
    const Payload small(8);
    const Payload large(kMiB);
    const Payload into(kMiB);
    const Payload anyone(8);
    const uint64_t key = window.keys[2];
    const mpnd_update add{MPND_ADD, MPND_UINT64, 1, small.data()};
    const mpnd_request wildcard = rank.irecv(MPND_ANY_PEER, 5, anyone);
    const std::vector<std::function<mpnd_status(mpnd_request*)>> operations{
        [&](auto* out) { return mpnd_irecv(rank, 2, 1, 0, into.data(), 8, nullptr, out); },
        [&](auto* out) { return mpnd_take(rank, 2, 0, MPND_ANY_TAG, nullptr, out); },
        [&](auto* out) { return mpnd_isend(rank, 2, 1, large.data(), kMiB, nullptr, out); },
        [&](auto* out) {
          const auto options = with({.flags = MPND_SYNCHRONOUS});
          return mpnd_isend(rank, 2, 1, small.data(), 8, &options, out);
        },
        [&](auto* out) { return mpnd_active_send(rank, 2, 1, 0, nullptr, 0, nullptr, out); },
        [&](auto* out) { return mpnd_get(rank, 2, key, 0, into.data(), kMiB, nullptr, out); },
        [&](auto* out) { return mpnd_atomic(rank, 2, key, 0, &add, nullptr, out); },
        [&](auto* out) { return mpnd_put(rank, 2, key, 0, large.data(), kMiB, nullptr, out); },
        [&](auto* out) { return mpnd_flush(rank, 2, nullptr, out); }};
    std::vector<mpnd_request> doomed;
    for (const auto& start : operations) is(start(&doomed.emplace_back()), MPND_PENDING);
    rank.barrier();

    for (const mpnd_request request : doomed) equal(rank.wait(request, MPND_ERR_PEER_LOST).peer, 2);
    for (const auto& start : operations) is(rank.outcome(start), MPND_ERR_PEER_LOST);
    is(mpnd_send(rank, 2, 1, nullptr, 0), MPND_ERR_PEER_LOST);
    is(mpnd_inject(rank, 2, 1, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
    is(mpnd_probe(rank, 2, 1, 0, kPatience, nullptr, nullptr), MPND_ERR_PEER_LOST);
    const mpnd_peer_info info = rank.query(2);
    equal(info.status, MPND_ERR_PEER_LOST);
    holds(info.detail[0] != '\0', "the loss is not explained");
    equal(rank.statistic("peers_lost"), 1);

    rank.send(rank.other(), 5);
    equal(rank.wait(wildcard).peer, rank.other());
    trade_every_kind(rank, rank.other());
  });
}

TEST(PeerDeath, WakesAReceiverThatNeverHeardFromIt) {
  for (const bool dead_already : {false, true}) {
    run({2, 1}, [&](Rank& rank) {
      if (rank.number() == 1) {
        if (!dead_already) sleep_ms(20);
        raise(SIGKILL);
      }
      if (dead_already) rank.barrier();
      is(mpnd_recv(rank, 1, 1, 0, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
    });
  }
}

TEST(PeerDeath, LeavesWhatItHadSentToBeReceived) {
  REQUIRE_SHARED_MEMORY();
  for (const bool noticed_first : {false, true}) {
    run({2, 1}, [&](Rank& rank) {
      if (rank.number() == 1) {
        for (uint64_t i = 0; i < 20; ++i) rank.send(0, 1, i);
        raise(SIGKILL);
      }
      rank.barrier();
      if (noticed_first) await_loss(rank, 1);
      for (uint64_t i = 0; i < 20; ++i) equal(rank.receive(1, 1), i);
      is(mpnd_recv(rank, 1, 1, 0, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
    });
  }
}

TEST(PeerDeath, FailsTheReceiveOfAMessageWhoseDataItStillHad) {
  run({2, 1}, [](Rank& rank) {
    const Payload payload(kMiB);
    if (rank.number() == 1) rank.isend(0, 1, payload);
    mpnd_message claimed = 0;
    if (rank.number() == 0) ok(mpnd_probe(rank, 1, 1, 0, kPatience, nullptr, &claimed));
    rank.meet();
    if (rank.number() == 1) raise(SIGKILL);
    await_loss(rank, 1);
    const auto collect = [&](mpnd_request* request) {
      return mpnd_irecv_claimed(rank, claimed, payload.data(), kMiB, nullptr, request);
    };
    is(rank.outcome(collect), MPND_ERR_PEER_LOST);
    equal(rank.statistic("unexpected_bytes"), 0);
  });
}

TEST(PeerDeath, RemovingThePeerFreesItsNumberOnceNothingOfItsIsHeld) {
  run({3, 2}, [](Rank& rank) {
    if (rank.number() == 2) {
      for (const mpnd_peer peer : {0, 1}) {
        rank.send(peer, 1, 7);
        rank.wait(rank.give(peer, 2, pooled_pattern(kMiB, 3), kMiB));
      }
      rank.meet();
      raise(SIGKILL);
    }
    void* taken = rank.take(2, 2).buffer;
    is(mpnd_peer_remove(rank, 2), MPND_ERR_BUSY, "connected");
    rank.meet();
    await_loss(rank, 2);
    is(mpnd_peer_remove(rank, 2), MPND_ERR_BUSY, "messages");
    equal(rank.receive(2, 1), 7);
    if (shares_memory()) is(mpnd_peer_remove(rank, 2), MPND_ERR_BUSY, "buffers");
    expect_pattern(taken, kMiB, 3);
    ok(mpnd_release(rank, taken));
    ok(mpnd_peer_remove(rank, 2));
    equal(rank.statistic("messages_received"), 2);
    is(mpnd_peer_remove(rank, 2), MPND_ERR_RANGE, "removed");
    is(mpnd_send(rank, 2, 1, nullptr, 0), MPND_ERR_RANGE, "removed");

    rank.meet();
    ok(mpnd_peer_remove(rank, rank.other()));
    mpnd_peer peer = MPND_ANY_PEER;
    ok(mpnd_peer_add(rank, &rank.addresses[rank.other()], &peer));
    equal(peer, rank.other());
    rank.meet();
    trade_every_kind(rank, peer);
  });
}

TEST(PeerDeath, ProbeOfAnotherThreadHearsOfTheLossBeforeThePeerIsRemoved) {
  const auto body = [](Rank& rank) {
    rank.greet(rank.other());
    rank.meet();
    if (rank.number() == 1) {
      rank.barrier();
      raise(SIGKILL);
    }
    const uint64_t sleeps = rank.statistic("sleeps");
    const std::jthread prober([&] {
      is(mpnd_probe(rank, 1, 1, 0, kPatience, nullptr, nullptr), MPND_ERR_PEER_LOST, "peer 1 is");
    });
    while (rank.statistic("sleeps") == sleeps) sleep_ms(5);
    rank.barrier();
    mpnd_status status = MPND_ERR_BUSY;
    for (; status == MPND_ERR_BUSY && mpnd_progress(rank) >= 0; std::this_thread::yield()) {
      status = mpnd_peer_remove(rank, 1);
    }
    ok(status);
  };
  run({2, 1}, body, {.flags = MPND_ENDPOINT_SHARED});
}

TEST(PeerDeath, NewPeersThatCallJustAsTheyAreCalledAreNotTakenForOldOnes) {
  run({3}, [](Rank& rank) {
    std::mt19937_64 random(seed() + rank.number());
    for (uint64_t round = 0; round < scaled(200); ++round) {
      const bool is_new = rank.number() == 1 + round % 2;
      mpnd_endpoint endpoint = rank;
      if (is_new) ok(mpnd_endpoint_open(nullptr, &endpoint));
      mpnd_address address;
      ok(mpnd_endpoint_address(endpoint, &address));
      address = rank.share(address)[is_new ? 0 : 1 + round % 2];
      if (is_new || rank.number() == 0) {
        mpnd_peer peer = MPND_ANY_PEER;
        ok(mpnd_peer_add(endpoint, &address, &peer));
        const mpnd_options options = with({.flags = MPND_DELIVERED});
        mpnd_request request = MPND_NO_REQUEST;
        started(mpnd_isend(endpoint, peer, 1, nullptr, 0, &options, &request));
        mpnd_status status = MPND_ERR_TIMEOUT;
        // Pauses let several steps of connecting be found at once.
        while ((status = mpnd_wait(endpoint, request, 0, nullptr)) == MPND_ERR_TIMEOUT) {
          std::this_thread::sleep_for(std::chrono::microseconds(random() % 2 * (random() % 500)));
        }
        ok(status);
        ok(mpnd_recv(endpoint, peer, 1, 0, nullptr, 0, nullptr));
      }
      rank.meet();
      if (is_new) ok(mpnd_endpoint_close(endpoint));
    }
  });
}

/// Sends a message each way, by hand-over in odd rounds. False once the peer is lost.
bool trade_unless_lost(const Rank& rank, mpnd_peer peer, uint64_t round, size_t length,
                       Memory memory) {
  const auto mine = Payload::of(round, length, memory);
  const Payload theirs(length, memory);
  mpnd_request sending = MPND_NO_REQUEST;
  mpnd_request receiving = MPND_NO_REQUEST;
  const bool handing_over = round % 2 == 1;
  void* gift = handing_over ? pooled_pattern(length, round) : nullptr;
  const mpnd_status sent = rank.insist([&] {
    return handing_over ? mpnd_give(rank, peer, 1, gift, length, nullptr, &sending)
                        : mpnd_isend(rank, peer, 1, mine.data(), length, nullptr, &sending);
  });
  if (sent < 0 && handing_over) ok(mpnd_buffer_put(gift));
  mpnd_event event{};
  mpnd_status received =
      handing_over ? mpnd_take(rank, peer, 1, 0, nullptr, &receiving)
                   : mpnd_irecv(rank, peer, 1, 0, theirs.data(), length, nullptr, &receiving);
  if (received == MPND_PENDING) received = mpnd_wait(rank, receiving, kPatience, &event);
  if (received == MPND_OK) expect_pattern(event.buffer, length, round);
  if (received == MPND_OK && handing_over) ok(mpnd_release(rank, event.buffer));
  const mpnd_status ended = sent < 0 ? sent : mpnd_wait(rank, sending, kPatience, nullptr);
  for (const mpnd_status status : {received, ended}) {
    if (status != MPND_ERR_PEER_LOST) ok(status);
  }
  return received == MPND_OK && ended == MPND_OK;
}

TEST(PeerDeath, AtARandomMomentGivesNoHangNoWrongByteAndNoLostLoan) {
  for (uint64_t trial = seed(); trial < seed() + scaled(24) && !HasFailure(); ++trial) {
    SCOPED_TRACE("MILLPOND_TEST_SEED=" + std::to_string(trial));
    run({3, 2}, [&](Rank& rank) {
      std::mt19937_64 random(trial);
      const size_t length = kLengths[trial % kLengths.size()];
      const Memory memory = kMemories[random() % 2];
      if (rank.number() == 2) {
        die_in(std::chrono::nanoseconds(random() % (200'000 << random() % 8)));
        for (uint64_t round = 0;; ++round) {
          for (const mpnd_peer peer : {0, 1}) trade_unless_lost(rank, peer, round, length, memory);
        }
      }
      for (uint64_t round = 0; trade_unless_lost(rank, 2, round, length, memory);) ++round;
      for (const uint64_t round : {0, 1}) {
        holds(trade_unless_lost(rank, rank.other(), round, length, memory), "lost a survivor");
      }
      rank.progress_until([&] { return rank.statistic("loaned_bytes") == 0; });
    });
  }
}

TEST(PeerDeath, IsNotHiddenByAChildThatOutlivesIt) {
  run({2, 1}, [](Rank& rank) {
    rank.greet(rank.other());
    if (rank.number() == 0) {
      is(mpnd_recv(rank, 1, 1, 0, nullptr, 0, nullptr), MPND_ERR_PEER_LOST);
      return;
    }
    if (fork() != 0) raise(SIGKILL);
    rank.leave();
    while (kill(rank.pids[0], 0) == 0) sleep_ms(1);
    _exit(0);
  });
}

TEST(SlowPeer, StoppedInTheMiddleOfTransfersHoldsUpNobodyAndResumesUnharmed) {
  run({3}, [](Rank& rank) {
    const std::vector payloads = numbered_payloads(200, 12'000);
    if (rank.number() != 1) rank.greet(2 - rank.number());
    if (rank.number() == 2) {
      raise(SIGSTOP);
      for (uint64_t i = 0; const Payload& each : payloads) {
        rank.receive(0, 1, Payload(each.size()), i++);
      }
      return;
    }
    if (rank.number() == 1) return trade_every_kind(rank, 0);
    rank.progress_until([&] { return is_stopped(rank.pids[2]); });
    mpnd_counter counter{};
    for (const Payload& each : payloads) rank.isend(2, 1, each, {.counter = &counter});
    trade_every_kind(rank, 1);
    rank.linger(100);
    ok(rank.query(2).status);
    kill(rank.pids[2], SIGCONT);
    rank.progress_until([&] { return counter.done == payloads.size(); });
  });
}

TEST(SlowPeer, IsLostAfterTheTimeOutThatTheUserSetButNotWhileItAnswers) {
  const ScopedSetting timeout("MPND_PEER_TIMEOUT", "300ms");
  run({3}, [](Rank& rank) {
    if (rank.number() != 0) rank.greet(0);
    if (rank.number() == 2) rank.barrier();
    if (rank.number() == 1) rank.meet();
    if (rank.number() != 0) return;
    for (const mpnd_peer peer : {1, 2}) rank.greet(peer);
    const Payload payload(8);
    const mpnd_request patient = rank.irecv(1, 1, payload);
    rank.wait(rank.isend(2, 1, payload, {.flags = MPND_SYNCHRONOUS}), MPND_ERR_PEER_LOST);
    EXPECT_NE(std::strstr(rank.query(2).detail, "MPND_PEER_TIMEOUT"), nullptr);
    rank.linger(100);
    ok(mpnd_cancel(rank, patient));
    rank.meet();
  });
}

TEST(SlowPeer, ThatWasGivenUpOnNeverGetsReusedMemoryThoughWeHoldItsLoan) {
  REQUIRE_SHARED_MEMORY();
  const ScopedSetting timeout("MPND_PEER_TIMEOUT", "200ms");
  for (const Memory memory : kMemories) {
    run({2}, [&](Rank& rank) {
      const auto payload = Payload::of(1, kMiB, memory);
      if (rank.number() == 1) {
        rank.wait(rank.give(0, 1, pooled_pattern(64, 1), 64));
        rank.barrier();
        is(mpnd_recv(rank, 0, 2, 0, payload.data(), kMiB, nullptr), MPND_ERR_PEER_LOST);
        return rank.barrier();
      }
      const mpnd_event loan = rank.take(1, 1);
      rank.wait(rank.isend(1, 2, payload), MPND_ERR_PEER_LOST);
      payload.fill(2);
      rank.barrier();
      rank.barrier();
      ok(mpnd_release(rank, loan.buffer));
    });
  }
}

}  // namespace
}  // namespace mpnd::test
