#include "transport/shm/cell_ring.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "transport/shm/segment.hpp"

namespace mpnd::shm {
namespace {

using Payload = std::vector<std::byte>;

/// A ring as it is after a lap that ended at `start`.
struct TestRing {
  explicit TestRing(uint32_t start, uint32_t count = RingShape::kFewestCells)
      : shape{count}, consumed(start), writer(view(), start), reader(view(), start) {
    for (Cell& cell : cells) cell.word = start;
  }

  RingView view() { return {cells.data(), shape.cells - 1, &consumed}; }

  bool write(const Payload& payload, Follow follow) {
    writer.refresh();
    Cell* cell = writer.reserve(payload.size());
    if (cell == nullptr) return false;
    std::ranges::copy(payload, cell->frame());
    writer.commit(1, payload.size(), follow);
    return true;
  }

  std::optional<Payload> read() {
    FrameWord word{};
    const Cell* cell = reader.peek(word);
    if (cell == nullptr) return std::nullopt;
    Payload payload(cell->frame(), cell->frame() + word.size());
    reader.advance(word);
    if (reader.owes_count()) reader.publish();
    return payload;
  }

  RingShape shape;
  std::vector<Cell> cells{shape.bytes() / sizeof(Cell)};
  Atomic<uint32_t> consumed;
  RingWriter writer;
  RingReader reader;
};

constexpr uint32_t kBeforeWrap = -1000U;

Payload random_payload(std::mt19937& random, size_t longest) {
  const size_t most = std::array<size_t, 4>{24, 24, 200, longest}[random() % 4];
  Payload payload(random() % (most + 1));
  std::ranges::fill(payload, static_cast<std::byte>(random()));
  return payload;
}

TEST(CellRing, BehavesAsAQueueAcrossTheWrapOfItsPositions) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    // The gap after a long frame, and the longest frame, depend on the ring's size.
    TestRing ring(kBeforeWrap, RingShape::kFewestCells << seed % 5);
    std::deque<Payload> expected;
    for (int step = 0; step < 1000; ++step) {
      if (random() % 2 == 0) {
        const Payload payload = random_payload(random, ring.shape.longest_frame());
        const bool written =
            ring.write(payload, random() % 2 == 0 ? Follow::kClosely : Follow::kNextLine);
        ASSERT_TRUE(written || !expected.empty()) << "an idle ring refused " << payload.size();
        if (written) expected.push_back(payload);
      } else if (expected.empty()) {
        ASSERT_EQ(ring.read(), std::nullopt);
      } else {
        ASSERT_EQ(ring.read(), expected.front());
        expected.pop_front();
      }
    }
  }
}

TEST(CellRing, OldPayloadNeverPassesForAFrame) {
  TestRing ring(0);
  // Where a cell's word will be, this payload has the very word of a frame one lap later.
  Payload forged(kFrameAlways);
  for (uint32_t cell = 1; cell * kCellSize < forged.size(); ++cell) {
    const FrameWord word = FrameWord::make(ring.shape.cells + cell, 1, 8, 1);
    std::memcpy(&forged[cell * kCellSize - sizeof word], &word, sizeof word);
  }
  ASSERT_TRUE(ring.write(forged, Follow::kNextLine));
  ASSERT_EQ(ring.read(), forged);
  for (uint32_t frame = 0; frame < 2 * ring.shape.cells; ++frame) {
    ASSERT_TRUE(ring.write({}, Follow::kClosely));
    ASSERT_EQ(ring.read(), Payload{});
    ASSERT_EQ(ring.read(), std::nullopt) << "after frame " << frame;
  }
}

TEST(CellRing, ImpossibleCountFromTheReaderMakesNoRoom) {
  TestRing ring(0);
  while (ring.write(Payload(100), Follow::kNextLine)) continue;
  ring.consumed = ring.writer.head() + 1;
  EXPECT_FALSE(ring.write(Payload(100), Follow::kNextLine));
}

TEST(CellRing, TwoThreadsSeeTheSameStream) {
  constexpr int kFrames = 3000;
  // Frames of one cell: the words of a longer one are plain bytes, which TSan would see racing.
  const auto payload_of = [](int frame) { return Payload(frame % 25, std::byte(frame)); };
  TestRing ring(kBeforeWrap);
  const std::jthread writer([&] {
    for (int frame = 0; frame < kFrames; ++frame) {
      while (!ring.write(payload_of(frame), Follow::kClosely)) std::this_thread::yield();
    }
  });
  int wrong = 0;
  for (int frame = 0; frame < kFrames; ++frame) {
    std::optional<Payload> payload;
    while (!(payload = ring.read())) std::this_thread::yield();
    wrong += payload != payload_of(frame) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace mpnd::shm
