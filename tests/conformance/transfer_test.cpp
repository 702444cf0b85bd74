// Every byte of a message arrives, whatever its size, memory and timing.
#include <sys/mman.h>

#include "messaging/core/pulls.hpp"
#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

std::vector<size_t> lengths_around_switches() {
  std::vector<size_t> lengths;
  const size_t step = scale() < 1 ? 7 : 1;
  for (size_t length = 0; length <= 130; ++length) lengths.push_back(length);
  for (size_t length = 900; length <= 1100; length += step) lengths.push_back(length);
  for (size_t edge = kKiB; edge <= (scale() < 1 ? 128 * kKiB : kMiB); edge *= 2) {
    for (const int offset : {-64, -48, -32, -16, -1, 0, 1, 63}) lengths.push_back(edge + offset);
  }
  lengths.push_back(3 * kMiB + 5);
  return lengths;
}

void sweep_lengths(Memory from, Memory into) {
  run({2}, [&](Rank& rank) {
    for (const size_t length : lengths_around_switches()) {
      for (const bool expected : {true, false}) {
        SCOPED_TRACE(std::to_string(length) + (expected ? " expected" : " unexpected"));
        const uint64_t tag = 2 * length + expected + 1;
        if (rank.number() == 0) {
          const auto payload = Payload::of(tag, length, from, tag % 5 * 3);
          if (expected) rank.receive(1, 0);
          rank.send(1, tag, payload);
          payload.expect(tag);
          payload.fill(0);  // The buffer may be reused at once.
          continue;
        }
        const Payload payload(length, into, tag % 3 * 7);
        if (!expected) equal(rank.probe(0, tag).length, length);
        const mpnd_request request = rank.irecv(0, tag, payload);
        if (expected) rank.send(0, 0);
        equal(rank.wait(request).length, length);
        payload.expect(tag);
      }
    }
  });
}

TEST(Transfer, OrdinaryToOrdinary) { sweep_lengths(Memory::kOrdinary, Memory::kOrdinary); }
TEST(Transfer, OrdinaryToPooled) { sweep_lengths(Memory::kOrdinary, Memory::kPooled); }
TEST(Transfer, PooledToOrdinary) { sweep_lengths(Memory::kPooled, Memory::kOrdinary); }
TEST(Transfer, PooledToPooled) { sweep_lengths(Memory::kPooled, Memory::kPooled); }

TEST(Transfer, TakesTheTransportAskedForAndIsCounted) {
  run({2}, [](Rank& rank) {
    equal(rank.statistic("peers_connected"), 0);
    trade_every_kind(rank, rank.other());
    size_t bytes = 0;
    for_each_kind([&](size_t length, Memory) { bytes += length; });
    equal(rank.statistic("messages_sent"), 2 * kLengths.size());
    equal(rank.statistic("messages_received"), 2 * kLengths.size());
    equal(rank.statistic("bytes_sent"), bytes);
    equal(rank.statistic("bytes_received"), bytes);
    equal(rank.statistic("unexpected_bytes"), 0);
    equal(rank.statistic("peers_connected"), 1);
    const mpnd_peer_info info = rank.query(rank.other());
    ok(info.status);
    EXPECT_STREQ(info.transport, transport());
    equal(std::memcmp(&info.address, &rank.addresses[rank.other()], sizeof info.address), 0);
  });
}

TEST(Transfer, RandomBurstsCrossInBothDirectionsInOrder) {
  run({2}, [](Rank& rank) {
    std::mt19937_64 random(seed());
    for (size_t round = 0; round < scaled(8); ++round) {
      std::vector<Payload> sent;
      std::vector<Payload> received;
      std::vector<mpnd_request> requests;
      for (uint64_t i = 0; i < 200; ++i) {
        const size_t length = random() % (size_t{2} << random() % 18);
        sent.push_back(Payload::of(i, length, kMemories[random() % 2], random() % 9));
        received.emplace_back(length, kMemories[random() % 2], random() % 9);
        requests.push_back(rank.isend(rank.other(), 1, sent.back()));
      }
      for (const Payload& each : received) requests.push_back(rank.irecv(rank.other(), 1, each));
      rank.wait_all(requests);
      for (uint64_t i = 0; const Payload& each : received) each.expect(i++);
    }
  });
}

TEST(Transfer, NothingInANullBufferWithTheLargestTag) {
  run({2}, [](Rank& rank) {
    ok(mpnd_send(rank, rank.other(), UINT64_MAX, nullptr, 0));
    mpnd_event event;
    ok(mpnd_recv(rank, MPND_ANY_PEER, UINT64_MAX, 0, nullptr, 0, &event));
    equal(event.tag, UINT64_MAX);
    equal(event.length, 0);
    equal(event.peer, rank.other());
  });
}

TEST(Transfer, FourGibibytesAndOne) {
  if (kSanitized || scale() < 1) GTEST_SKIP() << "too slow under a sanitizer or at a small scale";
  run({2}, [](Rank& rank) {
    // All but the two ends is one window mapped again and again, so the test needs little memory.
    constexpr size_t kLength = (size_t{4} << 30) + 1;
    constexpr size_t kWindow = 8 * kMiB;
    constexpr size_t kLast = kLength - 1 - kWindow;
    constexpr int kAccess = PROT_READ | PROT_WRITE;
    void* range = mmap(nullptr, kLength, kAccess, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    const int window = memfd_create("window", 0);
    holds(range != MAP_FAILED && ftruncate(window, kWindow) == 0, "no memory");
    char* bytes = static_cast<char*>(range);
    for (size_t offset = kWindow; offset < kLast; offset += kWindow) {
      EXPECT_NE(mmap(bytes + offset, kWindow, kAccess, MAP_SHARED | MAP_FIXED, window, 0),
                MAP_FAILED);
    }
    if (rank.number() == 0) {
      write_pattern(bytes, kWindow, 1);
      write_pattern(bytes + kWindow, kWindow, 2);
      write_pattern(bytes + kLast, kWindow + 1, 3);
      ok(mpnd_send(rank, 1, 0, bytes, kLength));
    } else {
      mpnd_event event;
      ok(mpnd_recv(rank, 0, 0, 0, bytes, kLength, &event));
      equal(event.length, kLength);
    }
    expect_pattern(bytes, kWindow, 1);
    expect_pattern(bytes + kWindow, kWindow, 2);
    expect_pattern(bytes + kLast, kWindow + 1, 3);
  });
}

TEST(Transfer, PayloadThatLooksLikeSequenceNumbersIsOnlyPayload) {
  run({2}, [](Rank& rank) {
    // Each message leaves every cell it spans full of one small number. Answering each makes the
    // receiver poll the stale cell ahead, lap after lap.
    std::vector<uint32_t> words;
    for (uint32_t i = 0; i < scaled(6000); ++i) {
      words.assign(1 + i * 37 % 230, i % 2 == 0 ? i * 8 + 256 + i % 1024 : i % 256);
      if (rank.number() == 0) {
        ok(mpnd_send(rank, 1, i, words.data(), 4 * words.size()));
        rank.receive(1, i);
        continue;
      }
      std::vector<uint32_t> got(words.size());
      ok(mpnd_recv(rank, 0, 0, MPND_ANY_TAG, got.data(), 4 * got.size(), nullptr));
      holds(got == words, "wrong words");
      rank.send(0, i);
    }
  });
}

TEST(Transfer, TruncationTellsTheTrueLengthAndHarmsNoLaterMessage) {
  run({2}, [](Rank& rank) {
    for_each_kind([&](size_t length, Memory memory) {
      for (const size_t capacity : {size_t{0}, size_t{5}, length / 2, length - 1}) {
        for (const bool expected : {true, false}) {
          if (rank.number() == 0) {
            if (expected) rank.receive(1, 0);
            rank.send(1, 1, Payload::of(capacity, length, memory));
            rank.send(1, 1, length);
            continue;
          }
          const Payload cut(capacity, memory);
          if (!expected) rank.probe(0, 1);
          const mpnd_request request = rank.irecv(0, 1, cut);
          if (expected) rank.send(0, 0);
          equal(rank.wait(request, MPND_ERR_TRUNCATED).length, length);
          cut.expect(capacity);
          equal(rank.receive(0, 1), length);
        }
      }
    });
  });
}

TEST(Transfer, ShortMessageLeavesTheRestOfTheBufferAlone) {
  run({2}, [](Rank& rank) {
    for_each_kind([&](size_t length, Memory memory) {
      if (rank.number() == 0) return rank.send(1, 1, Payload::of(1, length, memory));
      const Payload roomy(2 * length + 100, memory);
      write_pattern(roomy.data() + length, length + 100, 2);
      equal(rank.wait(rank.irecv(0, 1, roomy)).length, length);
      expect_pattern(roomy.data(), length, 1);
      expect_pattern(roomy.data() + length, length + 100, 2);
    });
  });
}

TEST(Transfer, ToSelfExpectedUnexpectedAndSynchronous) {
  run({1}, [](Rank& rank) {
    trade_every_kind(rank, 0);
    for_each_kind([&](size_t length, Memory memory) {
      const Payload into(length, memory);
      const mpnd_request posted = rank.irecv(MPND_ANY_PEER, 1, into);
      rank.send(0, 1, Payload::of(1, length));
      equal(rank.wait(posted).peer, 0);
      into.expect(1);

      const auto from = Payload::of(2, length, memory);
      const mpnd_request sending = rank.isend(0, 2, from, {.flags = MPND_SYNCHRONOUS});
      is(mpnd_test(rank, sending, nullptr), MPND_PENDING);
      rank.receive(0, 2, into, 2);
      rank.wait(sending);
    });
  });
}

TEST(Transfer, BetweenTwoEndpointsOfOneProcess) {
  run_bare({1}, [](Process& process) {
    const Rank first(process);
    const Rank second(process);
    mpnd_peer to_second = 0;
    ok(mpnd_peer_add(first, second.addresses.data(), &to_second));
    for_each_kind([&](size_t length, Memory memory) {
      const auto from = Payload::of(length, length, memory);
      const Payload into(length, memory);
      mpnd_counter counter{};
      first.isend(to_second, 1, from, {.counter = &counter});
      second.irecv(MPND_ANY_PEER, 1, into, {.counter = &counter});
      first.progress_until([&] { return mpnd_progress(second) >= 0 && counter.done == 2; });
      into.expect(length);
    });
  });
}

/// Cuts `payload` at random, some pieces empty, and swaps each pair of them.
std::vector<iovec> cut_up(const Payload& payload, size_t pieces, std::mt19937_64& random) {
  std::vector<size_t> cuts{0, payload.size()};
  while (cuts.size() <= pieces) cuts.push_back(random() % (payload.size() + 1));
  std::ranges::sort(cuts);
  std::vector<iovec> segments(pieces);
  for (size_t i = 0; i < pieces; ++i) {
    segments[(i ^ 1) < pieces ? i ^ 1 : i] = {payload.data() + cuts[i], cuts[i + 1] - cuts[i]};
  }
  return segments;
}

TEST(Transfer, GatherAndScatterNeedNotAgreeOnSegments) {
  run({2}, [](Rank& rank) {
    std::mt19937_64 random(seed() + rank.number());
    for_each_kind([&](size_t length, Memory memory) {
      for (const size_t pieces : {1, 2, 7, 100}) {
        const auto flat = Payload::of(pieces, length);
        const Payload spread(length, memory);
        const auto segments = cut_up(spread, rank.number() == 0 ? pieces : 1 + pieces % 9, random);
        const auto each_segment = [&](auto visit) {
          for (const char* next = flat.data(); const iovec& segment : segments) {
            visit(segment, std::exchange(next, next + segment.iov_len));
          }
        };
        auto lent = segments;
        mpnd_request request = MPND_NO_REQUEST;
        if (rank.number() == 0) {
          each_segment([](iovec to, const char* from) { memcpy(to.iov_base, from, to.iov_len); });
          started(mpnd_isendv(rank, 1, 1, lent.data(), lent.size(), nullptr, &request));
        } else {
          if (random() % 2 == 0) rank.probe(0, 1);
          started(mpnd_irecvv(rank, 0, 1, 0, lent.data(), lent.size(), nullptr, &request));
        }
        std::ranges::fill(lent, iovec{});  // The array may be reused at once.
        rank.wait(request);
        each_segment([](iovec got, const char* wanted) {
          holds(std::memcmp(got.iov_base, wanted, got.iov_len) == 0, "wrong segment");
        });
      }
    });
  });
}

TEST(Transfer, ScatterTruncatesAndAnEmptyListIsAnEmptyMessage) {
  run({2}, [](Rank& rank) {
    ok(rank.outcome(
        [&](auto* out) { return mpnd_isendv(rank, rank.other(), 0, nullptr, 0, nullptr, out); }));
    ok(rank.outcome([&](auto* out) {
      return mpnd_irecvv(rank, rank.other(), 0, 0, nullptr, 0, nullptr, out);
    }));
    for_each_kind([&](size_t length, Memory memory) {
      if (rank.number() == 0) return rank.send(1, 1, Payload::of(1, length, memory));
      const Payload cut(length - 1, memory);
      const std::array<iovec, 2> segments{{{cut.data(), 3}, {cut.data() + 3, length - 4}}};
      mpnd_request request = MPND_NO_REQUEST;
      started(mpnd_irecvv(rank, 0, 1, 0, segments.data(), 2, nullptr, &request));
      equal(rank.wait(request, MPND_ERR_TRUNCATED).length, length);
      cut.expect(1);
    });
  });
}

TEST(Transfer, LargeMessageBetweenPooledBuffersIsCopiedOnce) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    const auto payload = Payload::of(rank.number(), 4 * kMiB, Memory::kPooled);
    rank.number() == 0 ? rank.send(1, 1, payload) : rank.receive(0, 1, payload, 0);
    equal(rank.total(rank.statistic("bytes_copied_direct")), payload.size());
    equal(rank.statistic("bytes_streamed") + rank.statistic("bytes_fetched"), 0);
  });
}

TEST(Transfer, SenderTakesOverTheCopyingOnceItIsSlowForTheReceiver) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    const Payload payload(32 << 10, Memory::kPooled);
    const auto pass = [&](uint64_t number, bool sender_waits) {
      mpnd_request sending = MPND_NO_REQUEST;
      if (rank.number() == 0) {
        write_pattern(payload.data(), payload.size(), number);
        sending = rank.isend(1, 1, payload);
      } else {
        // Page faults make any copy of the receiver's slow.
        void* pages = payload.data();
        size_t space = payload.size();
        std::align(page_size(), 1, pages, space);
        equal(madvise(pages, space / page_size() * page_size(), MADV_DONTNEED), 0);
        rank.receive(0, 1, payload, number);
      }
      if (!sender_waits) rank.barrier();
      rank.wait(sending);
    };
    rank.greet(rank.other());
    uint64_t number = 0;
    while (rank.share(rank.statistic("bytes_copied_direct"))[0] == 0) {
      holds(number < 100'000, "the sender never copied");
      pass(++number, true);
    }
    for (int more = 0; more < 3; ++more) pass(++number, false);
    equal(rank.total(rank.statistic("bytes_copied_direct")), number * payload.size());
  });
}

TEST(Transfer, PullingGetsAnotherTrialHoweverManyLongPullsWereSlow) {
  Pulls pulls;
  // A transfer too long to be judged is always pulled, and its half is timed.
  for (int transfer = 0; transfer < 2000; ++transfer) {
    pulls.pull(1, [] { spin_for(std::chrono::microseconds(1)); });
  }
  int declined = 0;
  while (declined < 2000 && !pulls.should_pull(kMiB)) ++declined;
  EXPECT_LT(declined, 2000);
}

TEST(Transfer, ReceiverFinishesThoughTheSenderStopsMakingProgress) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // Or Yama keeps siblings from reading each other.
    rank.greet(rank.other());
    for (const Memory from : kMemories) {
      for (const Memory into : kMemories) {
        const auto payload = Payload::of(rank.number(), 5 * kMiB, rank.number() == 0 ? from : into);
        mpnd_request sending = MPND_NO_REQUEST;
        if (rank.number() == 0) sending = rank.isend(1, 1, payload);
        if (rank.number() == 1) rank.receive(0, 1, payload, 0);
        rank.barrier();
        rank.wait(sending);
      }
    }
    holds(rank.total(rank.statistic("bytes_fetched")) > 0, "nothing was fetched");
  });
}

}  // namespace
}  // namespace mpnd::test
