// Puts, gets and atomics, on regions that are mapped and on those that are not.
#include <atomic>

#include "tests/conformance/window.hpp"

namespace mpnd::test {
namespace {

void run_with_window(unsigned ranks, size_t size, const std::function<void(Rank&, Window&)>& body,
                     const mpnd_expose_attr& attr = {}) {
  run({ranks}, [&](Rank& rank) {
    for (const Memory memory : kMemories) {
      SCOPED_TRACE(memory == Memory::kPooled ? "allocated region" : "wrapped region");
      Window window(rank, size, memory, attr);
      body(rank, window);
    }
  });
}

TEST(OneSided, PutAndGetMoveExactlyTheBytesNamedOnAPeerOrOnSelf) {
  for (const unsigned ranks : {1U, 2U}) {
    run_with_window(ranks, 2 * kMiB, [](Rank& rank, Window& window) {
      const mpnd_peer peer = rank.size() - 1 - rank.number();
      ok(window.put(peer, 2 * kMiB, nullptr, 0));
      for_each_kind([&](size_t length, Memory memory) {
        const size_t offset = 1 + length % 13;
        ok(window.put(peer, offset, Payload::of(length + peer, length, memory, 5).data(), length));
        rank.meet();
        char* const mine = window.data() + offset;
        expect_pattern(mine, length, length + rank.number());
        equal(mine[-1] | mine[length], 0);
        write_pattern(mine, length, rank.number());
        rank.meet();
        const Payload into(length, memory, 3);
        ok(window.get(peer, offset, into.data(), length));
        into.expect(peer);
        rank.meet();
        std::memset(mine, 0, length);
        rank.meet();
      });
    });
  }
}

TEST(OneSided, AllocatedRegionIsMappedAndThenNeedsNoProgressFromItsOwner) {
  REQUIRE_SHARED_MEMORY();
  run({2}, [](Rank& rank) {
    const mpnd_peer peer = rank.other();
    const Window wrapped(rank, 4096, Memory::kOrdinary);
    const Window allocated(rank, 4096, Memory::kPooled);
    void* base = nullptr;
    uint64_t word = 0;
    is(mpnd_mapped(rank, peer, allocated.keys[peer], &base), MPND_ERR_UNAVAILABLE);
    ok(wrapped.get(peer, 0, &word, sizeof word));
    ok(allocated.get(peer, 0, &word, sizeof word));
    is(mpnd_mapped(rank, peer, wrapped.keys[peer], &base), MPND_ERR_UNAVAILABLE);
    ok(mpnd_mapped(rank, peer, allocated.keys[peer], &base));
    rank.meet();
    rank.barrier();
    if (rank.number() == 0) {
      const uint64_t before = rank.statistic("mapped_accesses");
      word = 20;
      ok(allocated.put(1, 0, &word, sizeof word));
      ok(allocated.update(1, 0, {MPND_ADD, MPND_UINT64, 1, &word}));
      ok(allocated.flush(1));
      *static_cast<uint64_t*>(base) += 2;
      equal(rank.statistic("mapped_accesses") - before, 2);
    }
    rank.barrier();
    if (rank.number() == 1) equal(*reinterpret_cast<uint64_t*>(allocated.data()), 42);
  });
}

TEST(OneSided, AccessOutsideTheRegionOrMisalignedFailsAndHarmsNothing) {
  run_with_window(2, 4096, [](Rank& rank, Window& window) {
    const mpnd_peer peer = rank.other();
    const auto payload = Payload::of(1, 70'000);
    uint64_t word = 1;
    for (int mapped = 0; mapped < 2; ++mapped) {
      for (const auto& [offset, length] :
           {std::pair<uint64_t, size_t>{4089, 8}, {4097, 0}, {0, 70'000}, {UINT64_MAX - 3, 8}}) {
        is(window.put(peer, offset, payload.data(), length), MPND_ERR_RANGE);
        is(window.get(peer, offset, payload.data(), length), MPND_ERR_RANGE);
      }
      is(window.update(peer, 4096, {MPND_ADD, MPND_UINT64, 1, &word}), MPND_ERR_RANGE);
      is(window.update(peer, 4088, {MPND_ADD, MPND_UINT64, 2, payload.data()}), MPND_ERR_RANGE);
      is(window.update(peer, 4, {MPND_ADD, MPND_UINT64, 1, &word}), MPND_ERR_ALIGNMENT);
      is(window.update(peer, 1, {MPND_ADD, MPND_INT16, 1, &word}), MPND_ERR_ALIGNMENT);
      window.keys[peer] ^= 1;
      is(window.put(peer, 0, payload.data(), 8), MPND_ERR_ACCESS);
      is(window.put(peer, 0, payload.data(), payload.size()), MPND_ERR_ACCESS);
      is(window.get(peer, 0, payload.data(), 8), MPND_ERR_ACCESS);
      is(window.update(peer, 0, {MPND_ADD, MPND_UINT64, 1, &word}), MPND_ERR_ACCESS);
      window.keys[peer] ^= 1;
      uint64_t last = 1;
      ok(window.get(peer, 4088, &last, sizeof last));
      equal(last, 0);
    }
    rank.meet();
    payload.expect(1);
    equal(std::count(window.data(), window.data() + 4096, 0), 4096);
  });
}

TEST(OneSided, RightsAreEnforced) {
  for (const uint64_t right : {MPND_REMOTE_READ, MPND_REMOTE_WRITE}) {
    const mpnd_status reading = right == MPND_REMOTE_READ ? MPND_OK : MPND_ERR_ACCESS;
    const mpnd_status writing = right == MPND_REMOTE_WRITE ? MPND_OK : MPND_ERR_ACCESS;
    const auto attempt = [&](Rank& rank, Window& window) {
      const mpnd_peer peer = rank.other();
      uint64_t word = 0;
      for (int mapped = 0; mapped < 2; ++mapped) {
        is(window.get(peer, 0, &word, sizeof word), reading);
        is(window.put(peer, 0, &word, sizeof word), writing);
        is(window.update(peer, 0, {MPND_READ, MPND_UINT64, 1, nullptr, nullptr, &word}), reading);
        is(window.update(peer, 0, {MPND_ADD, MPND_UINT64, 1, &word}), writing);
        is(window.update(peer, 0, {MPND_ADD, MPND_UINT64, 1, &word, nullptr, &word}),
           MPND_ERR_ACCESS);
      }
    };
    run_with_window(2, 64, attempt, {.flags = right});
  }
}

TEST(OneSided, WithdrawnRegionIsClosedEvenToAPeerThatMappedIt) {
  run_with_window(2, 4096, [](Rank& rank, Window& window) {
    uint64_t word = 0;
    ok(window.put(rank.other(), 0, &word, sizeof word));
    rank.meet();
    window.withdraw();
    refused(mpnd_withdraw(rank, window.keys[rank.number()]));
    rank.barrier();
    word = 1;
    is(window.put(rank.other(), 0, &word, sizeof word), MPND_ERR_ACCESS);
    rank.meet();
    equal(*window.data(), 0);
  });
}

TEST(OneSided, ChosenKeyIsUsedOnceAndAccessesAreCounted) {
  static mpnd_counter writes;
  static mpnd_counter reads;
  const mpnd_expose_attr attr{sizeof attr, MPND_CHOSEN_KEY, 7, &writes, &reads};
  const auto count_accesses = [&](Rank& rank, Window& window) {
    const mpnd_peer peer = rank.other();
    equal(window.keys[peer], 7);
    uint64_t word = 0;
    refused(mpnd_expose(rank, window.region(), &attr, &word));
    for (const size_t length : kLengths) ok(window.put(peer, 0, Payload(length).data(), length));
    ok(window.update(peer, 0, {MPND_ADD, MPND_UINT64, 1, &word}));
    ok(window.get(peer, 0, &word, sizeof word));
    ok(window.get(peer, 0, Payload(kMiB).data(), kMiB));
    ok(window.update(peer, 0, {MPND_READ, MPND_UINT64, 1, nullptr, nullptr, &word}));
    void* base = nullptr;
    is(mpnd_mapped(rank, peer, 7, &base), MPND_ERR_UNAVAILABLE);
    rank.meet();
    equal(std::exchange(writes, {}).done, kLengths.size() + 1);
    equal(std::exchange(reads, {}).done, 3);
  };
  run_with_window(2, 2 * kMiB, count_accesses, attr);
}

TEST(OneSided, FlushCompletesUnwatchedOperationsAndReportsTheirFailureOnce) {
  run_with_window(3, 3 * kMiB, [](Rank& rank, Window& window) {
    const auto payload = Payload::of(rank.number(), kMiB);
    const auto put = [&](mpnd_peer peer, size_t base, size_t offset, size_t length) {
      return rank.insist([&] {
        return mpnd_put(rank, peer, window.keys[peer], base + offset, payload.data() + offset,
                        length, nullptr, nullptr);
      });
    };
    for (mpnd_peer peer = 0; peer < 3; ++peer) {
      for (size_t offset = 0, length = 0; offset < kMiB; offset += length) {
        length = std::min(kMiB - offset, 1 + offset / 8);
        started(put(peer, rank.number() * kMiB, offset, length));
      }
    }
    ok(window.flush(MPND_ANY_PEER));
    rank.meet();
    for (mpnd_peer peer = 0; peer < 3; ++peer) {
      expect_pattern(window.data() + peer * kMiB, kMiB, peer);
    }
    const mpnd_peer next = (rank.number() + 1) % 3;
    const mpnd_status status = put(next, 3 * kMiB, 0, 8);
    is(status == MPND_PENDING ? window.flush(next) : status, MPND_ERR_RANGE);
    ok(window.flush(next));
  });
}

TEST(OneSided, FenceOrdersAPutBeforeWhatFollows) {
  run_with_window(2, 2 * kMiB, [](Rank& rank, Window& window) {
    for_each_kind([&](size_t length, Memory memory) {
      if (rank.number() == 1) {
        rank.receive(0, 1);
        expect_pattern(window.data(), length, 1);
        rank.send(0, 1);
        rank.receive(0, 2);
        expect_pattern(window.data(), length - 8, 2);
        expect_pattern(window.data() + length - 8, 8, 3);
        return rank.send(0, 2);
      }
      const auto put_and_fence = [&](const Payload& payload) {
        started(mpnd_put(rank, 1, window.keys[1], length - payload.size(), payload.data(),
                         payload.size(), nullptr, nullptr));
        ok(mpnd_fence(rank, payload.size() == length ? 1 : MPND_ANY_PEER));
      };
      const std::array payloads{Payload::of(1, length, memory), Payload::of(2, length, memory),
                                Payload::of(3, 8)};
      put_and_fence(payloads[0]);
      rank.send(1, 1);
      rank.receive(1, 1);
      put_and_fence(payloads[1]);
      put_and_fence(payloads[2]);
      rank.send(1, 2);
      rank.receive(1, 2);
      ok(window.flush(1));
    });
  });
}

/// What rma.h says of each operation. Integers are worked in 64 unsigned bits, so that they wrap.
template <class T>
T updated(mpnd_atomic_op op, T target, T operand, T compare) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto bits = [](T value) { return static_cast<uint64_t>(static_cast<int64_t>(value)); };
  switch (op) {
    case MPND_READ:
      return target;
    case MPND_WRITE:
      return operand;
    case MPND_COMPARE_SWAP:
      return target == compare ? operand : target;
    case MPND_ADD:
      return static_cast<T>(static_cast<Wide>(target) + static_cast<Wide>(operand));
    case MPND_MULTIPLY:
      return static_cast<T>(static_cast<Wide>(target) * static_cast<Wide>(operand));
    case MPND_MIN:
      return std::min(target, operand);
    case MPND_MAX:
      return std::max(target, operand);
    case MPND_LOGICAL_AND:
      return target != 0 && operand != 0;
    case MPND_LOGICAL_OR:
      return target != 0 || operand != 0;
    case MPND_LOGICAL_XOR:
      return (target != 0) != (operand != 0);
    case MPND_AND:
      return static_cast<T>(bits(target) & bits(operand));
    case MPND_OR:
      return static_cast<T>(bits(target) | bits(operand));
    case MPND_XOR:
      return static_cast<T>(bits(target) ^ bits(operand));
    case MPND_MASKED_WRITE:
      break;
  }
  return static_cast<T>((bits(operand) & bits(compare)) | (bits(target) & ~bits(compare)));
}

template <class T>
void try_every_atomic(const Window& window, mpnd_peer peer, mpnd_type type) {
  constexpr size_t kMost = MPND_ATOMIC_MAX / sizeof(T);
  std::mt19937_64 random(seed());
  const auto pick = [&] {
    if (random() % 2 == 0) return static_cast<T>(random() % 2);
    if constexpr (std::is_integral_v<T>) return static_cast<T>(random());
    return static_cast<T>(static_cast<int16_t>(random()) / 8.0);
  };
  for (int number = MPND_READ; number <= MPND_MASKED_WRITE; ++number) {
    const auto op = static_cast<mpnd_atomic_op>(number);
    SCOPED_TRACE("type " + std::to_string(type) + ", operation " + std::to_string(op));
    for (const size_t count : {size_t{1}, size_t{3}, kMost}) {
      T target[kMost + 1], operand[kMost], compare[kMost], result[kMost], after[kMost + 1];
      for (T* values : {target, operand, compare}) std::generate_n(values, count, pick);
      target[count] = 5;
      const bool fetching = count != 3 || op == MPND_READ;
      const size_t bytes = (count + 1) * sizeof(T);
      ok(window.put(peer, sizeof(T), target, bytes));
      const mpnd_status status =
          window.update(peer, sizeof(T),
                        {op, type, count, op == MPND_READ ? nullptr : operand, compare,
                         fetching ? result : nullptr});
      if (std::is_floating_point_v<T> && op >= MPND_AND) {
        refused(status);
        continue;
      }
      ok(status);
      ok(window.get(peer, sizeof(T), after, bytes));
      holds(after[count] == 5, "wrote past the end");
      for (size_t i = 0; i < count; ++i) {
        holds(after[i] == updated(op, target[i], operand[i], compare[i]), "wrong target");
        holds(!fetching || result[i] == target[i], "wrong result");
      }
    }
  }
}

TEST(Atomics, EveryOperationOnEveryType) {
  run_with_window(2, 4096, [](Rank& rank, Window& window) {
    try_every_atomic<int8_t>(window, rank.other(), MPND_INT8);
    try_every_atomic<uint8_t>(window, rank.other(), MPND_UINT8);
    try_every_atomic<int16_t>(window, rank.other(), MPND_INT16);
    try_every_atomic<uint16_t>(window, rank.other(), MPND_UINT16);
    try_every_atomic<int32_t>(window, rank.other(), MPND_INT32);
    try_every_atomic<uint32_t>(window, rank.other(), MPND_UINT32);
    try_every_atomic<int64_t>(window, rank.other(), MPND_INT64);
    try_every_atomic<uint64_t>(window, rank.other(), MPND_UINT64);
    try_every_atomic<float>(window, rank.other(), MPND_FLOAT);
    try_every_atomic<double>(window, rank.other(), MPND_DOUBLE);
  });
}

TEST(Atomics, MalformedUpdatesAreRefused) {
  run_with_window(1, 4096, [](Rank& rank, Window& window) {
    const Payload operand(4096);
    refused(window.update(0, 0, {MPND_ADD, MPND_UINT8, MPND_ATOMIC_MAX + 1, operand.data()}));
    refused(window.update(0, 0, {MPND_ADD, MPND_UINT64, SIZE_MAX / 8 + 2, operand.data()}));
    refused(window.update(0, 0, {MPND_ADD, MPND_UINT64, 1, nullptr}));
    refused(window.update(0, 0, {MPND_COMPARE_SWAP, MPND_UINT64, 1, operand.data(), nullptr}));
    refused(window.update(0, 0, {static_cast<mpnd_atomic_op>(15), MPND_INT8, 1, operand.data()}));
    refused(window.update(0, 0, {MPND_ADD, static_cast<mpnd_type>(15), 1, operand.data()}));
    refused(mpnd_atomic(rank, 0, window.keys[0], 0, nullptr, nullptr, nullptr));
  });
}

TEST(Atomics, TakeEffectInOrderAcrossTheMomentOfMapping) {
  run_with_window(2, 64, [](Rank& rank, Window& window) {
    const mpnd_peer peer = rank.other();
    std::vector<uint64_t> before(scaled(8000));
    for (uint64_t i = 0; i < before.size(); ++i) {
      const uint64_t operand = i + 1;  // Gone at once, as is allowed.
      const mpnd_update swap{MPND_WRITE, MPND_UINT64, 1, &operand, nullptr, &before[i]};
      started(rank.insist(
          [&] { return mpnd_atomic(rank, peer, window.keys[peer], 0, &swap, nullptr, nullptr); }));
      if (i % 50 == 49) mpnd_progress(rank);
    }
    ok(window.flush(peer));
    for (uint64_t i = 0; i < before.size(); ++i) equal(before[i], i);
  });
}

TEST(Atomics, LocalAndRemoteFetchAndAddOnOneWordGiveUniqueResults) {
  run_with_window(3, 64, [](Rank& rank, Window& window) {
    std::vector<uint64_t> tickets(scaled(2000));
    if (rank.number() != 0) {
      const uint64_t one = 1;
      for (uint64_t& ticket : tickets) {
        ok(window.update(0, 0, {MPND_ADD, MPND_UINT64, 1, &one, nullptr, &ticket}));
      }
      return ok(mpnd_send(rank, 0, 1, tickets.data(), 8 * tickets.size()));
    }
    std::vector<uint64_t> all;
    uint32_t crowding = 0;  // Adds to the upper half, so many that a lost update is likely to show.
    std::jthread local([&, word = std::atomic_ref(*reinterpret_cast<uint64_t*>(window.data()))](
                           const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        for (int i = 0; i < 20; ++i) all.push_back(word.fetch_add(1));
        for (int i = 0; i < 2000; ++i, ++crowding) word.fetch_add(uint64_t{1} << 32);
        std::this_thread::sleep_for(std::chrono::microseconds(10));
      }
    });
    const size_t count = tickets.size();
    tickets.resize(2 * count);
    for (const mpnd_peer peer : {1, 2}) {
      ok(mpnd_recv(rank, peer, 1, 0, &tickets[(peer - 1) * count], 8 * count, nullptr));
    }
    local = {};
    all.insert(all.end(), tickets.begin(), tickets.end());
    equal(*reinterpret_cast<uint64_t*>(window.data()) >> 32, crowding);
    for (uint64_t& ticket : all) ticket &= UINT32_MAX;
    std::ranges::sort(all);
    for (uint64_t i = 0; i < all.size(); ++i) equal(all[i], i);
  });
}

TEST(OneSided, TargetWithNoRequestLeftFailsALongAccessAndGoesOn) {
  const ScopedSetting limit("MPND_REQUESTS_MAX", "64");
  run({2}, [](Rank& rank) {
    const Window window(rank, kMiB, Memory::kOrdinary);
    const Payload payload(kMiB);
    std::vector<mpnd_request> receives(rank.number() == 1 ? 64 : 0);
    for (mpnd_request& receive : receives) receive = rank.irecv(0, 1, payload);
    rank.meet();
    if (rank.number() == 0) {
      is(window.put(1, 0, payload.data(), kMiB), MPND_ERR_LIMIT, "MPND_REQUESTS_MAX");
      is(window.get(1, 0, payload.data(), kMiB), MPND_ERR_LIMIT, "MPND_REQUESTS_MAX");
      for (uint64_t i = 0; i < 64; ++i) rank.send(1, 1, i);
    }
    rank.wait_all(receives);
    rank.meet();
    if (rank.number() == 0) ok(window.put(1, 0, payload.data(), kMiB));
  });
}

}  // namespace
}  // namespace mpnd::test
