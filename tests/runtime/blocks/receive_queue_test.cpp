#include <array>
#include <millpond/receive_queue.hpp>

#include "tests/runtime/blocks/drivers.hpp"

namespace mpnd::test {
namespace {

/// Receives whose contexts count up from `first`.
std::vector<mpnd_receive_entry> numbered(uintptr_t first, size_t count) {
  std::vector<mpnd_receive_entry> batch(count);
  for (mpnd_receive_entry& entry : batch) entry.context = reinterpret_cast<void*>(first++);
  return batch;
}

class Receives : public EachPolicy {
 protected:
  millpond::ReceiveQueue make(uint32_t depth, uint32_t low_water = 0) {
    const auto on_low = [](void* self, mpnd_receive_queue) { static_cast<Receives*>(self)->low(); };
    const auto on_doorbell = [](void* self, mpnd_receive_queue, size_t count) {
      static_cast<Receives*>(self)->doorbell(count);
    };
    return millpond::ReceiveQueue(depth, {.max_segments = 2,
                                          .low_water = low_water,
                                          .single_owner = single_owner(),
                                          .context = this,
                                          .doorbell = on_doorbell,
                                          .running_low = low_water != 0 ? +on_low : nullptr});
  }

  static mpnd_receive_entry take(millpond::ReceiveQueue& queue) {
    mpnd_receive_entry entry{};
    EXPECT_OK(mpnd_receive_queue_take(queue.handle(), &entry));
    return entry;
  }

  /// Takes and completes all that are posted, and gives their contexts.
  static std::vector<uintptr_t> drain(millpond::ReceiveQueue& queue) {
    std::vector<uintptr_t> numbers;
    while (const auto entry = queue.take())
      numbers.push_back(address_of(queue.complete(entry->slot)));
    return numbers;
  }

  using Numbers = std::vector<uintptr_t>;
  Numbers rung;
  std::function<void(size_t)> doorbell = [this](size_t count) { rung.push_back(count); };
  std::function<void()> low;
};
FOR_EACH_POLICY(Receives);

TEST_P(Receives, ScatterListsAreCopiedAndLastUntilCompletion) {
  auto queue = make(2);
  std::array<mpnd_segment, 2> list{{{&queue, 10, 1}, {nullptr, 20, 2}}};
  const std::array<mpnd_receive_entry, 1> batch{{{nullptr, list.data(), 2}}};
  ASSERT_OK(queue.post(batch).status);
  list = {};
  const mpnd_receive_entry first = take(queue);
  for (int round = 0; round < 3; ++round) {
    ASSERT_OK(queue.post(batch).status);
    drain(queue);
  }
  ASSERT_EQ(first.segment_count, 2);
  EXPECT_EQ(first.segments[0].start, &queue);
  EXPECT_EQ(first.segments[1].length, 20);
  EXPECT_EQ(first.segments[1].key, 2);
}

TEST_P(Receives, CompletionInAnyOrderFreesThatSlot) {
  auto queue = make(3);
  ASSERT_OK(queue.post(numbered(1, 3)).status);
  const std::array taken{take(queue), take(queue), take(queue)};
  EXPECT_EQ(address_of(queue.complete(taken[1].slot)), 2);
  ASSERT_OK(queue.post(numbered(4, 1)).status);
  EXPECT_EQ(take(queue).slot, taken[1].slot);
  EXPECT_EQ(address_of(queue.complete(taken[2].slot)), 3);
  EXPECT_EQ(address_of(queue.complete(taken[0].slot)), 1);
}

TEST_P(Receives, ABatchIsWholeWhenItsOneDoorbellRings) {
  auto queue = make(8);
  std::vector<Numbers> seen;
  doorbell = [&](size_t) { seen.push_back(drain(queue)); };
  ASSERT_OK(queue.post(numbered(1, 3)).status);
  ASSERT_OK(queue.post({}).status);
  EXPECT_EQ(seen, (std::vector<Numbers>{{1, 2, 3}}));
}

TEST_P(Receives, ABatchThatOverflowsPostsItsPrefix) {
  auto queue = make(3);
  const auto posted = queue.post(numbered(1, 5));
  EXPECT_STATUS(posted.status, MPND_ERR_RETRY, "entry 3 of the batch");
  EXPECT_EQ(posted.count, 3);
  EXPECT_EQ(queue.post(numbered(6, 1)).count, 0);
  EXPECT_EQ(rung, Numbers{3});
  EXPECT_EQ(drain(queue), (Numbers{1, 2, 3}));
}

TEST_P(Receives, ABatchWithABadEntryPostsItsPrefix) {
  auto queue = make(8);
  const std::array<mpnd_segment, 3> list{};
  auto batch = numbered(1, 4);
  batch[2] = {nullptr, list.data(), 3};
  EXPECT_STATUS(queue.post(batch).status, MPND_ERR_RANGE, "entry 2 of the batch has 3 segments");
  batch[1] = {nullptr, nullptr, 1};
  EXPECT_STATUS(queue.post(batch).status, MPND_ERR_ARGUMENT, "entry 1 of the batch has a null");
  EXPECT_EQ(rung, (Numbers{2, 1}));
  EXPECT_EQ(drain(queue), (Numbers{1, 2, 1}));
  EXPECT_EQ(queue.info().held, 0);
}

TEST_P(Receives, TheLowWaterCallbackCanRefillTheQueue) {
  auto queue = make(4, 2);
  low = [&] { EXPECT_OK(queue.post(numbered(0, 3)).status); };
  ASSERT_OK(queue.post(numbered(0, 4)).status);
  for (int count = 0; count < 7; ++count) queue.complete(take(queue).slot);
  EXPECT_EQ(rung, (Numbers{4, 3, 3}));
}

TEST_P(Receives, BadCompletionsAreNamedAndFreeNothing) {
  auto queue = make(3);
  const auto complete = [&](uint32_t slot) {
    return mpnd_receive_queue_complete(queue.handle(), slot, nullptr);
  };
  ASSERT_OK(queue.post(numbered(1, 2)).status);
  ASSERT_OK(complete(take(queue).slot));
  for (const uint32_t completed_posted_or_unused : {0, 1, 2}) {
    EXPECT_STATUS(complete(completed_posted_or_unused), MPND_ERR_NOT_HELD, "not taken");
  }
  EXPECT_STATUS(complete(3), MPND_ERR_RANGE, "no slot 3");
  EXPECT_STATUS(mpnd_receive_queue_take(queue.handle(), nullptr), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_receive_queue_post(queue.handle(), nullptr, 1, nullptr), MPND_ERR_ARGUMENT);
  EXPECT_EQ(drain(queue), Numbers{2});
  mpnd_receive_entry entry;
  EXPECT_STATUS(mpnd_receive_queue_take(queue.handle(), &entry), MPND_ERR_EMPTY, "post some");
}

TEST_P(Receives, AnyScriptTakesInOrderAndWarnsOnceACrossing) {
  for_all_scripts([&](const Script& script) {
    const uint32_t depth = 1 + script.size() % 70;
    const uint32_t low_water = (depth + 1) / 2;
    auto queue = make(depth, low_water);
    unsigned warnings = 0;
    low = [&] { ++warnings; };
    std::vector<mpnd_receive_entry> taken;
    uintptr_t oldest = 0;
    uintptr_t next = 0;
    for (const unsigned step : script) {
      const size_t held = next - oldest + taken.size();
      RC_ASSERT(queue.info().held == held);
      if (step % 8 < 2) {
        const size_t count = step / 8 % 4;
        RC_ASSERT(queue.post(numbered(next, count)).count == std::min(count, depth - held));
        next += std::min(count, depth - held);
      } else if (step % 8 < 5) {
        const auto entry = queue.take();
        RC_ASSERT(entry.has_value() == (oldest != next));
        if (entry) RC_ASSERT(address_of(taken.emplace_back(*entry).context) == oldest++);
      } else if (!taken.empty()) {
        const mpnd_receive_entry entry = pick(taken, step / 8);
        RC_ASSERT(address_of(queue.complete(entry.slot)) == address_of(entry.context));
        RC_ASSERT(std::exchange(warnings, 0) == (held == low_water ? 1U : 0U));
      }
    }
  });
}

TEST(ReceiveQueue, BadAttributesAndHandlesAreNamed) {
  const auto create = [](uint32_t depth, mpnd_receive_queue_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    mpnd_receive_queue queue = nullptr;
    return mpnd_receive_queue_create(depth, &attributes, &queue);
  };
  EXPECT_STATUS(create(0), MPND_ERR_RANGE, "depth 0");
  EXPECT_STATUS(create(UINT32_MAX), MPND_ERR_RANGE, "8388608");
  EXPECT_STATUS(create(4, {.max_segments = 257}), MPND_ERR_RANGE, "max_segments");
  EXPECT_STATUS(create(4, {.low_water = 5}), MPND_ERR_RANGE, "above the depth");
  EXPECT_STATUS(create(4, {.low_water = 2}), MPND_ERR_ARGUMENT, "running_low");
  const mpnd_receive_queue stale = millpond::ReceiveQueue(1).handle();
  size_t posted = 1;
  EXPECT_STATUS(mpnd_receive_queue_post(stale, nullptr, 0, &posted), MPND_ERR_HANDLE, "stale");
  EXPECT_EQ(posted, 0);
  EXPECT_STATUS(mpnd_receive_queue_destroy(nullptr), MPND_ERR_HANDLE, "null");
}

TEST(ReceiveQueueStress, EachReceiveIsTakenOnceWithItsOwnScatterList) {
  millpond::ReceiveQueue queue(2 * kThreads);
  std::vector<unsigned> uses(kThreads * kRounds);
  on_threads([&](unsigned thread) {
    for (unsigned round = 0; round < kRounds; round += 2) {
      unsigned* buffers = &uses[thread * kRounds + round];
      buffers[0] = buffers[1] = 1;  // A race with the taker, unless the queue orders the two.
      const std::array<mpnd_segment, 2> lists{{{buffers}, {buffers + 1}}};
      const std::array<mpnd_receive_entry, 2> batch{
          {{buffers, lists.data(), 1}, {buffers + 1, &lists[1], 1}}};
      ASSERT_OK(queue.post(batch).status);
      for (int left = 2; left > 0;) {
        const auto entry = queue.take();
        if (!entry) continue;
        void* buffer = entry->segments->start;
        ++*static_cast<unsigned*>(buffer);
        ASSERT_EQ(queue.complete(entry->slot), buffer);
        --left;
      }
    }
  });
  EXPECT_EQ(std::ranges::count(uses, 2), uses.size());
  EXPECT_EQ(queue.info().held, 0);
}

}  // namespace
}  // namespace mpnd::test
