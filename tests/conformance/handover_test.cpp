// Giving pooled buffers away, and getting the loans back.
#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

void give_pattern(const Rank& rank, mpnd_peer peer, size_t length, uint64_t pattern) {
  rank.wait(rank.give(peer, 1, pooled_pattern(length, pattern), length));
}

void* take_pattern(const Rank& rank, mpnd_peer peer, size_t length, uint64_t pattern,
                   Where at = Where::current()) {
  const mpnd_event event = rank.take(peer, 1, at);
  equal(event.length, length, at);
  expect_pattern(event.buffer, length, pattern, at);
  return event.buffer;
}

void await_loans(const Rank& rank, Where at = Where::current()) {
  rank.progress_until([&] { return rank.statistic("loaned_bytes") == 0; }, at);
}

/// Buffers of that size are got, overwritten and trimmed: none may be one that a peer still has.
void churn_buffers(size_t length) {
  std::array<void*, 40> buffers;
  for (void*& buffer : buffers) buffer = pooled_pattern(length, 999);
  for (void* buffer : buffers) ok(mpnd_buffer_put(buffer));
  ok(mpnd_buffer_trim(nullptr));
}

TEST(HandOver, GiveAndTakePairWithEachOtherAndWithTheOrdinaryCalls) {
  run({2}, [](Rank& rank) {
    for (const size_t length : {0, 1, 48, 3000, 70'000, 2'000'000}) {
      for (const bool unexpected : {false, true}) {
        if (rank.number() == 0) {
          for (uint64_t i = 0; i < 3; ++i) give_pattern(rank, 1, length, i);
          for (const Memory memory : kMemories) rank.send(1, 1, Payload::of(3, length, memory));
          continue;
        }
        if (unexpected) rank.probe(0, 1);
        void* taken = take_pattern(rank, 0, length, 0);
        write_pattern(taken, length, 7);
        ok(mpnd_release(rank, taken));
        rank.receive(0, 1, Payload(length), 1);
        const Payload cut(length / 2);
        rank.wait(rank.irecv(0, 1, cut), length == 0 ? MPND_OK : MPND_ERR_TRUNCATED);
        cut.expect(2);
        for (int i = 0; i < 2; ++i) ok(mpnd_release(rank, take_pattern(rank, 0, length, 3)));
      }
    }
    await_loans(rank);
  });
}

TEST(HandOver, CopiesNothingOnOneHost) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    void* buffer = nullptr;
    if (rank.number() == 0) {
      buffer = pooled_pattern(kMiB, 1);
      rank.wait(rank.give(1, 1, buffer, kMiB));
    } else {
      buffer = take_pattern(rank, 0, kMiB, 1);
      write_pattern(buffer, kMiB, 2);
    }
    rank.meet();
    expect_pattern(buffer, kMiB, 2);  // The lender peeks: these are the very same pages.
    equal(rank.total(rank.statistic("loans_made")), 1);
    holds(rank.total(rank.statistic("loaned_bytes")) >= kMiB, "no loan is outstanding");
    for (const char* name : {"bytes_copied_direct", "bytes_streamed", "bytes_fetched"}) {
      equal(rank.statistic(name), 0);
    }
    if (rank.number() == 1) ok(mpnd_release(rank, buffer));
    await_loans(rank);
  });
}

TEST(HandOver, BorrowedBufferIsNeitherReusedNorTrimmed) {
  run({2}, [](Rank& rank) {
    constexpr size_t kLength = 100'000;
    if (rank.number() == 0) give_pattern(rank, 1, kLength, 1);
    void* taken = rank.number() == 1 ? take_pattern(rank, 0, kLength, 1) : nullptr;
    churn_buffers(kLength);
    rank.meet();
    if (rank.number() == 0) return;
    expect_pattern(taken, kLength, 1);
    ok(mpnd_release(rank, taken));
  });
}

TEST(HandOver, PastTheLoanCapMessagesAreCopied) {
  const ScopedSetting cap("MPND_LOANS_MAX", "256K");
  run({2}, [](Rank& rank) {
    constexpr size_t kLength = 64 * kKiB;
    std::vector<void*> held;
    for (uint64_t i = 0; i < 12; ++i) {
      if (rank.number() == 0) give_pattern(rank, 1, kLength, i);
      if (rank.number() == 1) held.push_back(take_pattern(rank, 0, kLength, i));
      at_most(rank.statistic("loaned_bytes"), 256 * kKiB);
    }
    equal(rank.total(rank.statistic("loans_made")), shares_memory() ? 4 : 0);
    for (uint64_t i = 0; void* buffer : held) {
      expect_pattern(buffer, kLength, i++);
      ok(mpnd_release(rank, buffer));
    }
    await_loans(rank);
  });
}

TEST(HandOver, BufferIsForwardedRoundARingAndChangedAtEachStop) {
  run({3}, [](Rank& rank) {
    const mpnd_peer next = (rank.number() + 1) % 3;
    const mpnd_peer previous = (rank.number() + 2) % 3;
    for (const size_t length : kLengths) {
      if (rank.number() == 0) give_pattern(rank, next, length, 1);
      for (uint64_t hop = rank.number() == 0 ? 3 : rank.number(); hop <= 9; hop += 3) {
        void* buffer = take_pattern(rank, previous, length, hop);
        write_pattern(buffer, length, hop + 1);
        if (hop < 9) rank.wait(rank.give(next, 1, buffer, length));
        if (hop == 9) ok(mpnd_release(rank, buffer));
      }
    }
    await_loans(rank);
  });
}

TEST(HandOver, ToSelf) {
  run({1}, [](Rank& rank) {
    for (const size_t length : kLengths) {
      const mpnd_request giving = rank.give(0, 1, pooled_pattern(length, 1), length);
      ok(mpnd_release(rank, take_pattern(rank, 0, length, 1)));
      rank.wait(giving);
    }
    await_loans(rank);
  });
}

TEST(HandOver, OtherThreadsReleaseWhileTheOwnerKeepsTaking) {
  run({2}, [](Rank& rank) {
    constexpr size_t kLength = 20'000;
    std::vector<std::jthread> releasers;
    for (uint64_t batch = 0; batch < scaled(40); ++batch) {
      std::array<void*, 16> held;
      for (void*& buffer : held) {
        if (rank.number() == 0) give_pattern(rank, 1, kLength, batch);
        if (rank.number() == 1) buffer = take_pattern(rank, 0, kLength, batch);
      }
      if (rank.number() == 0) continue;
      releasers.emplace_back([&rank, held, batch] {
        for (void* buffer : held) {
          expect_pattern(buffer, kLength, batch);
          ok(mpnd_release(rank, buffer));
        }
      });
    }
    releasers.clear();
    await_loans(rank);
  });
}

TEST(HandOver, LoansComeBackFromABorrowerThatDiesOrCloses) {
  for (const int victim : {1, -1}) {
    run({2, victim}, [&](Rank& rank) {
      constexpr size_t kLength = 100'000;
      if (rank.number() == 0) {
        // One is taken, and one is left waiting.
        for (uint64_t i = 0; i < 2; ++i) {
          started(mpnd_give(rank, 1, 1, pooled_pattern(kLength, i), kLength, nullptr, nullptr));
        }
        rank.progress_until([&] { return rank.query(1).status != MPND_OK; });
        await_loans(rank);
        rank.close();  // May report the message that was never received.
        return;
      }
      take_pattern(rank, 0, kLength, 0);
      rank.probe(0, 1);
      if (victim == 1) raise(SIGKILL);
      ok(rank.close());
    });
  }
}

TEST(HandOver, BorrowedBufferOutlivesALenderThatDiesOrCloses) {
  for (const int victim : {0, -1}) {
    run({2, victim}, [&](Rank& rank) {
      constexpr size_t kLength = 100'000;
      if (rank.number() == 0) give_pattern(rank, 1, kLength, 1);
      void* taken = rank.number() == 1 ? take_pattern(rank, 0, kLength, 1) : nullptr;
      rank.meet();
      if (rank.number() == 0) {
        if (victim == 0) raise(SIGKILL);
        ok(rank.close());
        churn_buffers(kLength);
      }
      rank.meet();
      if (rank.number() == 0) return;
      rank.progress_until([&] { return rank.query(0).status != MPND_OK; });
      expect_pattern(taken, kLength, 1);
      write_pattern(taken, kLength, 2);
      ok(mpnd_release(rank, taken));
    });
  }
}

TEST(HandOver, GiftArrivesThoughItsSenderClosedBeforeThePeerRan) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    constexpr size_t kLength = 100'000;
    if (rank.number() == 0) {
      for (uint64_t i = 0; i < 2; ++i) give_pattern(rank, 1, kLength, i);
      ok(rank.close());
      churn_buffers(kLength);
      return rank.barrier();
    }
    rank.barrier();
    void* taken = take_pattern(rank, 0, kLength, 0);
    rank.progress_until([&] { return rank.query(0).status != MPND_OK; });
    ok(mpnd_release(rank, taken));
    rank.receive(0, 1, Payload(kLength, Memory::kPooled), 1);
  });
}

TEST(HandOver, OnlyAHeldBufferCanBeGivenOrReleased) {
  run({2}, [](Rank& rank) {
    const Payload ordinary(100);
    char* buffer = static_cast<char*>(pooled_pattern(70'000, 1));
    const auto give = [&](void* what, size_t length) {
      return mpnd_give(rank, rank.other(), 1, what, length, nullptr, nullptr);
    };
    is(give(ordinary.data(), 100), MPND_ERR_FOREIGN);
    is(give(buffer + 64, 100), MPND_ERR_NOT_HELD, "not the start");
    refused(give(nullptr, 0));
    is(give(buffer, 100 * kMiB), MPND_ERR_RANGE);
    ok(mpnd_buffer_put(buffer));  // A give that failed left it ours.
    is(give(buffer, 100), MPND_ERR_NOT_HELD);

    const mpnd_request giving = rank.give(rank.other(), 1, pooled_pattern(70'000, 2), 70'000);
    char* taken = static_cast<char*>(take_pattern(rank, rank.other(), 70'000, 2));
    rank.wait(giving);
    refused(mpnd_release(rank, ordinary.data()));
    refused(mpnd_release(rank, taken + 64));
    refused(mpnd_release(rank, nullptr));
    ok(mpnd_release(rank, taken));
    refused(mpnd_release(rank, taken));
    await_loans(rank);
  });
}

}  // namespace
}  // namespace mpnd::test
