#include <sys/mman.h>

#include "runtime/buffers/size_class.hpp"
#include "tests/runtime/buffers/fixture.hpp"

namespace mpnd::test {
namespace {

TEST(SizeClass, FitsClosely) {
  for (const size_t page : {4096, 65536}) {
    for (size_t size = 0; size < 256 << 20; size += 1 + size / 100) {
      const size_t capacity = size_of_class(size_class_of(size, page));
      const size_t unit = size >= page ? page : kCacheLine;
      ASSERT_GE(capacity, size);
      ASSERT_EQ(capacity % unit, 0) << size;
      ASSERT_LE(capacity - size, std::max(size / 4, unit)) << size;
      ASSERT_EQ(size_class_of(capacity, page), size_class_of(size, page));
    }
  }
}

TEST(FreeRanges, TakesTheLowestAlignedGapAndMergesWhatComesBack) {
  FreeRanges ranges(16);
  EXPECT_EQ(ranges.take(1, 1), 0);
  EXPECT_EQ(ranges.take(4, 8), 8);
  EXPECT_EQ(ranges.take(8, 1), std::nullopt);
  EXPECT_EQ(ranges.take(7, 1), 1);
  ranges.give_back(0, 1);
  ranges.give_back(8, 4);
  EXPECT_EQ(ranges.take(9, 1), std::nullopt);
  ranges.give_back(1, 7);
  EXPECT_EQ(ranges.take(16, 16), 0);
}

TEST(Arena, PeerThatHasTheDescriptorSeesTheBytesAndCannotShrinkTheFile) {
  const auto region = millpond::Region::allocate(100);
  fill(region.bytes(), 3);
  const SharedFile peers(Descriptor(dup(Arena::instance().descriptor()), "dup"));
  const Mapping window = peers.map(Arena::offset_of(region.bytes().data(), 100).value_or(1), 100);
  EXPECT_TRUE(is_filled({window.data(), 100}, 3));
  EXPECT_NE(ftruncate(peers.descriptor(), 0), 0);
}

TEST(Arena, KnowsWhichBytesAreItsOwn) {
  const auto region = millpond::Region::allocate(Arena::kGranule);
  std::byte* start = region.bytes().data();
  EXPECT_NE(Arena::chunk_around(start + 1, Arena::kGranule - 1), nullptr);
  EXPECT_EQ(Arena::chunk_around(start + 1, Arena::kGranule), nullptr);
  EXPECT_EQ(Arena::offset_of(start + 1, SIZE_MAX), std::nullopt);
  EXPECT_EQ(Arena::offset_of(&region, 1), std::nullopt);
}

TEST(Arena, PartsNeverUsedCannotBeFilledByReadingThem) {
  in_own_process([] {
    const millpond::Buffer buffer(64);
    const Arena& arena = Arena::instance();
    const Descriptor copy(memfd_create("copy", 0), "memfd_create");
    const size_t backed = backed_bytes();
    EXPECT_EQ(write(copy.get(), buffer.data(), 1), 1);
    EXPECT_EQ(write(copy.get(), arena.base() + arena.size() - 1, 1), -1);
    EXPECT_EQ(backed_bytes(), backed);
  });
}

TEST(Arena, MoreThanTheMachineHasIsRefusedAtOnce) {
  in_own_process([] {
    const auto machine = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
    const size_t size = Arena::instance().size();
    if (size / 4 < machine) Process::skip("the machine is about as large as the arena");
    mpnd_region region = nullptr;
    EXPECT_STATUS(mpnd_region_alloc(size, &region), MPND_ERR_MEMORY, "the machine has");
    EXPECT_EQ(backed_bytes(), 0);
  });
}

}  // namespace
}  // namespace mpnd::test
