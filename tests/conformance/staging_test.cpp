// What would take billions of messages to reach from outside.
#include "transport/shm/staging.hpp"

#include "tests/conformance/checks.hpp"

namespace mpnd::test {
namespace {

TEST(Staging, EntriesComeBackHoweverManySmallFramesHaveFollowedThem) {
  shm::Segment segment(kMiB);
  shm::Staging staging(segment);
  Atomic<uint32_t> consumed{0};
  const shm::RingView ring{nullptr, shm::RingShape::kMostCells - 1, &consumed};
  shm::RingWriter writer(ring);
  for (uint32_t position = 0; position != 1U << 30; position += 3U << 30) {
    consumed = position;
    writer = shm::RingWriter(ring, position);
    writer.refresh();
    holds(staging.claim(writer).has_value(), "no entry came back");
    while (staging.claim(writer)) continue;
  }
}

}  // namespace
}  // namespace mpnd::test
