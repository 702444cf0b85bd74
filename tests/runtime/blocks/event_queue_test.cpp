#include <array>
#include <deque>
#include <millpond/event_queue.hpp>

#include "runtime/event_queue/event_queue.hpp"
#include "tests/runtime/blocks/drivers.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

class Events : public EachPolicy {
 protected:
  static millpond::EventQueue make(size_t capacity, size_t max_capacity) {
    return millpond::EventQueue(
        {.capacity = capacity, .max_capacity = max_capacity, .single_owner = single_owner()});
  }

  /// Empties the queue.
  static std::vector<uint64_t> tags_in(millpond::EventQueue& queue) {
    std::vector<uint64_t> tags;
    while (const auto event = queue.take()) tags.push_back(event->tag);
    return tags;
  }
  using Tags = std::vector<uint64_t>;
};
FOR_EACH_POLICY(Events);

TEST_P(Events, EveryFieldArrives) {
  auto queue = make(1, 1);
  int context = 0;
  const mpnd_event sent{&context, &queue, 1, 2, 3, 4, 5, 6, MPND_OP_GET, MPND_ERR_TIMEOUT};
  ASSERT_TRUE(queue.post(sent));
  mpnd_event taken;
  ASSERT_OK(mpnd_queue_take(queue.handle(), &taken));
  EXPECT_EQ(std::memcmp(&sent, &taken, sizeof sent), 0);
  EXPECT_STATUS(mpnd_queue_take(queue.handle(), &taken), MPND_ERR_EMPTY, "empty");
}

TEST_P(Events, EightSlotsCarryAThousandEventsThroughResizes) {
  auto queue = make(8, 0);
  Tags posted;
  Tags taken;
  for (uint64_t tag = 0; tag < 1000; ++tag) {
    ASSERT_TRUE(queue.post({.tag = posted.emplace_back(tag)}));
    if (tag == 5) queue.resize(11);
    if (tag % 3 == 0) taken.push_back(queue.take().value_or(mpnd_event{.tag = 1000}).tag);
  }
  for (const uint64_t tag : tags_in(queue)) taken.push_back(tag);
  EXPECT_EQ(taken, posted);
}

TEST_P(Events, ReservedRoomIsKeptFromOtherPosts) {
  auto queue = make(2, 2);
  auto room = queue.reserve();
  if (!room) FAIL();
  EXPECT_TRUE(queue.post({.tag = 1}));
  const mpnd_event late{};
  EXPECT_STATUS(mpnd_queue_post(queue.handle(), &late), MPND_ERR_RETRY, "max_capacity");
  EXPECT_FALSE(queue.reserve());
  std::move(*room).post({.tag = 2});
  EXPECT_EQ(tags_in(queue), (Tags{1, 2}));
}

TEST_P(Events, AReservationHoldsOffDestructionUntilItIsGivenUp) {
  auto queue = make(1, 1);
  auto room = queue.reserve();
  EXPECT_STATUS(mpnd_queue_destroy(queue.handle()), MPND_ERR_BUSY, "1 reservations");
  room.reset();
  EXPECT_TRUE(queue.post({}));
  EXPECT_OK(mpnd_queue_destroy(queue.handle()));
}

TEST_P(Events, AProgramCannotSpendTheLibrarysReservation) {
  auto queue = make(1, 1);
  EventQueue& inside = *find_queue(queue.handle());
  ASSERT_OK(inside.reserve());
  const mpnd_event event{.tag = 1};
  EXPECT_STATUS(mpnd_queue_post_reserved(queue.handle(), &event), MPND_ERR_NOT_HELD, "reserve");
  EXPECT_STATUS(mpnd_queue_unreserve(queue.handle()), MPND_ERR_NOT_HELD, "reserve");
  inside.post({.tag = 2});
  EXPECT_EQ(tags_in(queue), Tags{2});
}

TEST_P(Events, AResizePastTheMaximumOrDownwardChangesNothing) {
  auto queue = make(2, 4);
  ASSERT_TRUE(queue.post({.tag = 1}));
  EXPECT_STATUS(mpnd_queue_resize(queue.handle(), 5), MPND_ERR_RANGE, "max_capacity is 4");
  EXPECT_STATUS(mpnd_queue_resize(queue.handle(), SIZE_MAX), MPND_ERR_RANGE);
  queue.resize(0);
  EXPECT_EQ(queue.info().capacity, 2);
  EXPECT_EQ(tags_in(queue), Tags{1});
}

TEST_P(Events, AResizeThatFindsNoMemoryChangesNothing) {
  auto queue = make(2, 0);
  ASSERT_TRUE(queue.post({.tag = 1}));
  SKIP_IF_SANITIZED("a sanitizer cannot run under a limit on memory");
  const rlim_t usual = limit(RLIMIT_DATA, 32 * kMiB);
  const mpnd_status status = mpnd_queue_resize(queue.handle(), 1 << 20);
  limit(RLIMIT_DATA, usual);
  if (status == MPND_OK) GTEST_SKIP() << "this system does not enforce RLIMIT_DATA";
  EXPECT_STATUS(status, MPND_ERR_MEMORY, "ulimit -d");
  EXPECT_EQ(queue.info().capacity, 2);
  for (const uint64_t tag : {2, 3}) EXPECT_TRUE(queue.post({.tag = tag}));
  EXPECT_EQ(tags_in(queue), (Tags{1, 2, 3}));
}

TEST_P(Events, BadArgumentsAreNamedAndLoseNothing) {
  auto queue = make(2, 2);
  ASSERT_TRUE(queue.post({.tag = 1}));
  const auto room = queue.reserve();
  mpnd_event event;
  size_t taken = 0;
  EXPECT_STATUS(mpnd_queue_post(queue.handle(), nullptr), MPND_ERR_ARGUMENT, "event is null");
  EXPECT_STATUS(mpnd_queue_post_reserved(queue.handle(), nullptr), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_queue_take(queue.handle(), nullptr), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_queue_take_many(queue.handle(), nullptr, 1, &taken), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_queue_take_many(queue.handle(), &event, 0, &taken), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_queue_take_many(queue.handle(), &event, 1, nullptr), MPND_ERR_ARGUMENT);
  EXPECT_EQ(queue.info().reserved, 1);
  EXPECT_EQ(tags_in(queue), Tags{1});
}

TEST_P(Events, AnyScriptMatchesADeque) {
  for_all_scripts([](const Script& script) {
    const size_t most = 1 + script.size() % 200;
    auto queue = make(1, most);
    std::deque<uint64_t> expected;
    std::vector<millpond::EventQueue::Reservation> rooms;
    uint64_t tag = 0;
    for (const unsigned step : script) {
      const bool has_room = expected.size() + rooms.size() < most;
      const unsigned amount = step / 16;
      if (step % 16 < 6) {
        RC_ASSERT(queue.post({.tag = ++tag}) == has_room);
        if (has_room) expected.push_back(tag);
      } else if (step % 16 < 9 && tag >= script.size() % 100) {
        auto room = queue.reserve();
        RC_ASSERT(room.has_value() == has_room);
        if (room) rooms.push_back(std::move(*room));
      } else if (step % 16 < 12 && !rooms.empty()) {
        auto room = pick(rooms, 0);
        if (amount % 3 != 0) std::move(room).post({.tag = expected.emplace_back(++tag)});
      } else if (step % 16 == 12) {
        queue.resize(amount % most);
      } else {
        std::vector<mpnd_event> space(1 + amount % 3);
        const auto taken = queue.take(space);
        RC_ASSERT(taken.size() == std::min(space.size(), expected.size()));
        for (const mpnd_event& event : taken) {
          RC_ASSERT(event.tag == expected.front());
          expected.pop_front();
        }
      }
      RC_ASSERT(queue.info().events == expected.size());
      RC_ASSERT(queue.info().reserved == rooms.size());
    }
  });
}

/// Overwrites a posted value in its node, which shows only if it is still read from there.
template <class Queue>
void expect_growth_to_move_nothing(size_t first_node) {
  std::array<typename Queue::Node, 5> nodes{};
  Queue queue(nodes.data(), 1);
  ASSERT_TRUE(queue.try_post(7));
  queue.extend(4);
  for (int count = 0; count < 3; ++count) ASSERT_TRUE(queue.try_post(9));
  nodes[first_node].value.write(8);
  std::array<uint64_t, 4> values{};
  ASSERT_EQ(queue.take(values), 4);
  EXPECT_EQ(values, (std::array<uint64_t, 4>{8, 9, 9, 9}));
}

TEST(EventQueue, GrowthMovesNoEvent) {
  expect_growth_to_move_nothing<OwnedQueue<uint64_t>>(0);
  expect_growth_to_move_nothing<LinkedQueue<uint64_t>>(1);
}

TEST(EventQueue, BadAttributesAndHandlesAreNamed) {
  const auto create = [](size_t capacity, size_t most) {
    const mpnd_queue_attributes attributes{sizeof attributes, capacity, most};
    mpnd_queue queue = nullptr;
    return mpnd_queue_create(&attributes, &queue);
  };
  EXPECT_STATUS(create(SIZE_MAX, 0), MPND_ERR_RANGE, "16000000");
  EXPECT_STATUS(create(0, SIZE_MAX), MPND_ERR_RANGE, "16000000");
  EXPECT_STATUS(create(9, 8), MPND_ERR_RANGE, "above max_capacity");
  const mpnd_queue stale = millpond::EventQueue().handle();
  EXPECT_STATUS(mpnd_queue_reserve(stale), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_queue_destroy(nullptr), MPND_ERR_HANDLE, "null");
}

TEST(EventQueue, EventsPrintWithTheirOperationsName) {
  EXPECT_EQ(
      millpond::to_string({.length = 3,
                           .tag = 255,
                           .data = 16,
                           .peer = 2,
                           .flags = MPND_EVENT_DATA,
                           .operation = MPND_OP_RECEIVE,
                           .status = MPND_ERR_TRUNCATED}),
      "receive: MPND_ERR_TRUNCATED, peer 2, tag 0xff, 3 bytes at 0x0, context 0x0, data 0x10");
  EXPECT_STREQ(mpnd_operation_name(MPND_OP_FLUSH), "flush");
  EXPECT_TRUE(millpond::to_string({.operation = 200, .status = 100})
                  .starts_with("unknown operation: unknown status"));
  std::array<char, 4> text{};
  EXPECT_EQ(mpnd_event_format(nullptr, text.data(), text.size()), 8);
  EXPECT_STREQ(text.data(), "no ");
}

TEST(EventQueueStress, NoEventIsLostRepeatedOrReorderedWhileItGrows) {
  millpond::EventQueue queue({.capacity = 8});
  std::vector<unsigned> times_taken(kThreads * kRounds);
  const auto count = [&](const mpnd_event& event) { ++*static_cast<unsigned*>(event.context); };
  on_threads([&](unsigned thread) {
    std::array<uint64_t, kThreads> next{};
    std::array<mpnd_event, 3> space{};
    for (unsigned round = 0; round < kRounds; ++round) {
      const mpnd_event event{
          .context = &times_taken[thread * kRounds + round], .tag = round, .peer = thread};
      count(event);  // A race with the taker, unless the queue orders the two.
      if (round % 4 != 0 || round < kRounds / 2) {  // Room is counted from the first reservation.
        ASSERT_TRUE(queue.post(event));
      } else if (auto room = queue.reserve()) {
        std::move(*room).post(event);
      }
      if (round % 500 == 0) queue.resize(round);
      if (round % 4 != 3) continue;
      for (const mpnd_event& taken : queue.take(space)) {
        ASSERT_GE(taken.tag, std::exchange(next.at(taken.peer), taken.tag + 1));
        count(taken);
      }
    }
  });
  while (const auto event = queue.take()) count(*event);
  EXPECT_EQ(std::ranges::count(times_taken, 2), times_taken.size());
}

}  // namespace
}  // namespace mpnd::test
