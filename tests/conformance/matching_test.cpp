// Which receive gets which message.
#include <list>
#include <optional>

#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

/// A receive, or a message, whose `ignore` is then 0.
struct Entry {
  uint64_t id;
  mpnd_peer peer;
  uint64_t tag;
  uint64_t ignore;
};

/// The reference matcher: takes from `queue` the oldest entry that matches `other`.
std::optional<Entry> take_match(std::list<Entry>& queue, const Entry& other) {
  for (auto entry = queue.begin(); entry != queue.end(); ++entry) {
    if (entry->peer != other.peer && std::max(entry->peer, other.peer) != MPND_ANY_PEER) continue;
    if (((entry->tag ^ other.tag) & ~(entry->ignore | other.ignore)) != 0) continue;
    const Entry found = *entry;
    queue.erase(entry);
    return found;
  }
  return std::nullopt;
}

/// Drives rank 0's endpoint and the reference through the same random history. Messages come from
/// rank 0 itself, and from the others, who send what they are told to.
class MatchingTrial {
 public:
  static constexpr uint64_t kOrders = 1;

  MatchingTrial(const Rank& rank, uint64_t trial_seed, size_t steps)
      : rank_(rank), random_(trial_seed), values_(2 * steps), requests_(2 * steps) {
    for (uint64_t& bit : bits_) bit = uint64_t{1} << random_() % 64;
    bits_used_ = 2 + random_() % (bits_.size() - 1);
    masks_.resize(1 + random_() % 40);
    for (uint64_t& mask : masks_) mask = random_() % 4 == 0 ? 0 : random_tag() & random_tag();
    // In turn, receives run ahead, messages do, and neither does: so both queues get deep.
    for (size_t step = 0; step < steps; ++step) {
      constexpr std::array kShareOfReceives{90U, 10U, 10U, 90U, 50U};
      const uint64_t choice = random_() % 100;
      if (choice < 4) {
        cancel_one();
      } else if (choice < 10) {
        probe(random_receive());
      } else if (random_() % 100 < kShareOfReceives[step * 5 / steps]) {
        post(random_receive());
      } else {
        arrive();
      }
    }
    while (!posted_.empty()) cancel_one();
    while (!unexpected_.empty()) post({next_id_++, MPND_ANY_PEER, 0, MPND_ANY_TAG});
  }

 private:
  uint64_t random_tag() {
    uint64_t tag = 0;
    for (size_t i = 0; i < bits_used_; ++i) tag |= random_() % 2 == 0 ? bits_[i] : 0;
    return tag;
  }

  mpnd_peer random_peer() { return random_() % rank_.size(); }

  Entry random_receive() {
    const uint64_t ignore = random_() % 64 == 0 ? MPND_ANY_TAG : masks_[random_() % masks_.size()];
    return {next_id_++, random_() % 4 == 0 ? MPND_ANY_PEER : random_peer(), random_tag(), ignore};
  }

  void expect_match(const Entry& receive, const Entry& message) {
    const mpnd_event event = rank_.wait(requests_[receive.id]);
    equal(values_[receive.id], message.id);
    equal(event.tag, message.tag);
    equal(event.peer, message.peer);
  }

  void post(const Entry& receive) {
    started(mpnd_irecv(rank_, receive.peer, receive.tag, receive.ignore, &values_[receive.id], 8,
                       nullptr, &requests_[receive.id]));
    if (const auto found = take_match(unexpected_, receive)) return expect_match(receive, *found);
    posted_.push_back(receive);
  }

  void arrive() {
    const Entry message{next_id_++, random_peer(), random_tag(), 0};
    const uint64_t waiting = rank_.statistic("unexpected_bytes");
    if (message.peer == 0) {
      rank_.send(0, message.tag, message.id);
    } else {
      ok(mpnd_send(rank_, message.peer, kOrders, &message, sizeof message));
    }
    if (const auto found = take_match(posted_, message)) return expect_match(*found, message);
    rank_.progress_until([&] { return rank_.statistic("unexpected_bytes") > waiting; });
    unexpected_.push_back(message);
  }

  void probe(const Entry& receive) {
    const auto found = take_match(unexpected_, receive);
    mpnd_message claimed = 0;
    is(mpnd_probe(rank_, receive.peer, receive.tag, receive.ignore, 0, nullptr, &claimed),
       found ? MPND_OK : MPND_ERR_TIMEOUT);
    if (!found) return;
    started(mpnd_irecv_claimed(rank_, claimed, &values_[receive.id], 8, nullptr,
                               &requests_[receive.id]));
    expect_match(receive, *found);
  }

  void cancel_one() {
    if (posted_.empty()) return;
    const auto victim = std::next(posted_.begin(), static_cast<long>(random_() % posted_.size()));
    ok(mpnd_cancel(rank_, requests_[victim->id]));
    rank_.wait(requests_[victim->id], MPND_ERR_CANCELLED);
    posted_.erase(victim);
  }

  const Rank& rank_;
  std::mt19937_64 random_;
  std::array<uint64_t, 12> bits_;
  size_t bits_used_;
  std::vector<uint64_t> masks_;
  std::list<Entry> posted_;
  std::list<Entry> unexpected_;
  uint64_t next_id_ = 0;
  std::vector<uint64_t> values_;
  std::vector<mpnd_request> requests_;
};

TEST(Matching, AgreesWithTheReferenceMatcher) {
  const ScopedSetting three_ranks_may_share_a_cpu("MPND_SPIN", "5us");
  run({3}, [](Rank& rank) {
    if (rank.number() != 0) {
      Entry order{};
      for (;;) {
        ok(mpnd_recv(rank, 0, MatchingTrial::kOrders, 0, &order, sizeof order, nullptr));
        if (order.peer == MPND_ANY_PEER) return;
        rank.send(0, order.tag, order.id);
      }
    }
    for (uint64_t trial = seed(); trial < seed() + scaled(16); ++trial) {
      SCOPED_TRACE("MILLPOND_TEST_SEED=" + std::to_string(trial));
      const MatchingTrial history(rank, trial, trial % 4 == 1 ? 4000 : 300);
    }
    const Entry stop{.peer = MPND_ANY_PEER};
    for (const mpnd_peer peer : {1, 2}) {
      ok(mpnd_send(rank, peer, MatchingTrial::kOrders, &stop, sizeof stop));
    }
  });
}

TEST(Matching, DeepQueuesAreMatchedInReverse) {
  run({2}, [](Rank& rank) {
    const size_t depth = scaled(40'000);
    if (rank.number() == 0) {
      rank.meet();
      for (size_t tag = 2 * depth; tag-- > 0;) rank.send(1, tag << 8 | 7, tag);
      return;
    }
    std::vector<uint64_t> values(2 * depth);
    std::vector<mpnd_request> requests(2 * depth);
    for (size_t tag = 0; tag < 2 * depth; ++tag) {
      if (tag == depth) {
        rank.meet();
        rank.wait_all(requests);  // By now the other half has arrived, unexpected.
      }
      started(mpnd_irecv(rank, tag % 2 == 0 ? 0 : MPND_ANY_PEER, tag << 8, tag % 3 == 0 ? 7 : 255,
                         &values[tag], 8, nullptr, &requests[tag]));
    }
    rank.wait_all(requests);
    for (size_t tag = 0; tag < 2 * depth; ++tag) equal(values[tag], tag);
  });
}

TEST(Matching, EveryBitOfTheTagCountsUnlessIgnored) {
  run({2}, [](Rank& rank) {
    for (uint64_t bit = 1; bit != 0; bit <<= 1) rank.send(rank.other(), bit, bit);
    for (uint64_t bit = uint64_t{1} << 63; bit != 0; bit >>= 1) {
      is(mpnd_probe(rank, rank.other(), 0, 0, 0, nullptr, nullptr), MPND_ERR_TIMEOUT);
      uint64_t value = 0;
      mpnd_event event;
      ok(mpnd_recv(rank, rank.other(), 0, bit, &value, sizeof value, &event));
      equal(value, bit);
      equal(event.tag, bit);
    }
  });
}

TEST(Matching, ManySendersToAWildcardEachKeepTheirOrder) {
  run({4}, [](Rank& rank) {
    const size_t count = scaled(2000);
    const auto length_of = [](uint64_t i) { return i % 50 == 0 ? 40'000 : 8 + i % 300; };
    if (rank.number() != 0) {
      for (uint64_t i = 0; i < count; ++i) rank.send(0, i, Payload::of(i, length_of(i)));
      return;
    }
    std::array<uint64_t, 4> next{};
    const Payload into(40'000);
    for (size_t i = 0; i < 3 * count; ++i) {
      mpnd_event event;
      ok(mpnd_recv(rank, MPND_ANY_PEER, 0, MPND_ANY_TAG, into.data(), into.size(), &event));
      equal(event.tag, next.at(event.peer)++);
      equal(event.length, length_of(event.tag));
      expect_pattern(into.data(), event.length, event.tag);
    }
  });
}

TEST(Probe, DescribesTheOldestMatchAndLeavesIt) {
  run({2}, [](Rank& rank) {
    is(mpnd_probe(rank, MPND_ANY_PEER, 0, MPND_ANY_TAG, kMillisecond, nullptr, nullptr),
       MPND_ERR_TIMEOUT);
    rank.meet();
    for_each_kind([&](size_t length, Memory memory) {
      if (rank.number() == 0) return rank.send(1, length, Payload::of(1, length, memory));
      for (int again = 0; again < 2; ++again) {
        mpnd_event event;
        ok(mpnd_probe(rank, MPND_ANY_PEER, 0, MPND_ANY_TAG, kPatience, &event, nullptr));
        equal(event.peer, 0);
        equal(event.tag, length);
        equal(event.length, length);
      }
      rank.receive(0, length, Payload(length, memory), 1);
    });
  });
}

TEST(Probe, ClaimedMessageGoesToNoOtherReceiveAndOnlyOnce) {
  run({2}, [](Rank& rank) {
    for_each_kind([&](size_t length, Memory memory) {
      const auto payload = Payload::of(rank.number(), length, memory);
      if (rank.number() == 0) {
        const mpnd_request first = rank.isend(1, 1, payload);
        rank.send(1, 1, 42);
        rank.wait(first);
        return;
      }
      mpnd_message claimed = 0;
      ok(mpnd_probe(rank, 0, 1, 0, kPatience, nullptr, &claimed));
      equal(rank.receive(0, 1), 42);
      const auto collect = [&](mpnd_request* request) {
        const std::array<iovec, 2> parts{{{payload.data(), 3}, {payload.data() + 3, length - 3}}};
        return memory == Memory::kPooled
                   ? mpnd_irecvv_claimed(rank, claimed, parts.data(), 2, nullptr, request)
                   : mpnd_irecv_claimed(rank, claimed, payload.data(), length, nullptr, request);
      };
      ok(rank.outcome(collect));
      payload.expect(0);
      is(rank.outcome(collect), MPND_ERR_HANDLE);
    });
  });
}

TEST(MultiReceive, PacksMessagesUntilTooLittleIsLeft) {
  run({2}, [](Rank& rank) {
    constexpr std::array<size_t, 6> kSizes{1, 8, 13, 0, 5000, 70'001};
    constexpr size_t kPacked = 8 + 8 + 16 + 0 + 5000 + 70'008;
    for (const size_t early : {0, 3, 6}) {
      if (rank.number() == 0) {
        std::vector<Payload> payloads;
        std::vector<mpnd_request> requests;
        for (uint64_t i = 0; i <= kSizes.size(); ++i) {
          if (i == early) rank.receive(1, 0);
          payloads.push_back(Payload::of(i, i < kSizes.size() ? kSizes[i] : 4));
          requests.push_back(rank.isend(1, 16 + i, payloads.back()));
        }
        rank.wait_all(requests);
        continue;
      }
      if (early > 0) rank.probe(0, 16 + early - 1);
      const Payload buffer(kPacked + 90);
      std::vector<mpnd_event> events;
      const auto options =
          with({.context = &events, .callback = [](const mpnd_event* event) {
                  static_cast<decltype(events)*>(event->context)->push_back(*event);
                }});
      started(
          mpnd_irecv_multi(rank, 0, 16, 15, buffer.data(), buffer.size(), 100, &options, nullptr));
      rank.send(0, 0);
      rank.progress_until([&] { return events.size() > kSizes.size(); });
      equal(events.back().operation, MPND_OP_MULTI_RECEIVE);
      for (size_t i = 0, offset = 0; i < kSizes.size(); offset += (kSizes[i++] + 7) / 8 * 8) {
        const auto event = std::ranges::find(events, 16 + i, &mpnd_event::tag);
        holds(event < events.end() - 1 && event->buffer == buffer.data() + offset, "misplaced");
        ok(status_of(*event));
        equal(event->length, kSizes[i]);
        expect_pattern(event->buffer, kSizes[i], i);
      }
      rank.receive(0, 16 + kSizes.size(), Payload(4), kSizes.size());
    }
  });
}

TEST(MultiReceive, EndsWhenCancelledOrOverfilledAndNeedsSomeoneToTell) {
  run({1}, [](Rank& rank) {
    const Payload buffer(24);
    const Queue queue(8);
    const auto options = with({.queue = queue});
    mpnd_request request = MPND_NO_REQUEST;
    const auto post = [&](const mpnd_options* given) {
      return mpnd_irecv_multi(rank, 0, 1, 0, buffer.data(), buffer.size(), 0, given, &request);
    };
    is(post(nullptr), MPND_ERR_ARGUMENT);

    started(post(&options));
    rank.send(0, 1);
    ok(status_of(queue.next(rank)));
    ok(mpnd_cancel(rank, request));
    const mpnd_event last = queue.next(rank);
    equal(last.operation, MPND_OP_MULTI_RECEIVE);
    is(status_of(last), MPND_ERR_CANCELLED);

    started(post(&options));
    rank.send(0, 1, Payload::of(1, 30));
    is(status_of(queue.next(rank)), MPND_ERR_TRUNCATED);
    equal(queue.next(rank).operation, MPND_OP_MULTI_RECEIVE);
    buffer.expect(1);
  });
}

}  // namespace
}  // namespace mpnd::test
