#include "tests/conformance/confinement.hpp"
#include "tests/runtime/buffers/fixture.hpp"

namespace mpnd::test {
namespace {

/// As `ulimit -v`, counted from what is mapped now: terabytes, under a sanitizer.
void leave_address_space(size_t bytes) {
  limit(RLIMIT_AS, memory_figure("/proc/self/status", "VmSize:") + bytes);
}

void use_buffers_up_to(size_t largest) {
  std::vector<millpond::Buffer> held;
  for (size_t size = 1; size <= largest; size += 1 + size / 2) fill(held.emplace_back(size), 1);
}

TEST(ArenaLimits, DefaultLeavesMostOfUlimitVToTheProgram) {
  with_new_arena([] {
    leave_address_space(300 * kMiB);
    use_buffers_up_to(4 * kMiB);
    EXPECT_EQ(Arena::instance().size(), 64 * kMiB);
    EXPECT_GT(address_space_left(), 150 * kMiB);
  });
}

TEST(ArenaLimits, DefaultFitsUlimitF) {
  with_new_arena([] {
    limit(RLIMIT_FSIZE, 3 * kMiB);
    use_buffers_up_to(2000);
    EXPECT_EQ(Arena::instance().size(), 2 * kMiB);
    void* buffer = nullptr;
    EXPECT_STATUS(mpnd_buffer_get(3 * kMiB, &buffer), MPND_ERR_LIMIT, "ulimit -v and -f");
  });
}

TEST(ArenaLimits, TinyUlimitFIsNamedWithTheAmountAndMayBeRaised) {
  with_new_arena([] {
    void* buffer = nullptr;
    limit(RLIMIT_FSIZE, 4096);
    const mpnd_status status = mpnd_buffer_get(1, &buffer);
    limit(RLIMIT_FSIZE, RLIM_INFINITY);
    EXPECT_STATUS(status, MPND_ERR_LIMIT, "ulimit -f");
    EXPECT_STATUS(status, MPND_ERR_LIMIT, "1024 KiB");
    EXPECT_OK(mpnd_buffer_get(1, &buffer));
  });
}

TEST(ArenaLimits, SizeThatWasAskedForFailsAndDoesNotShrink) {
  with_new_arena([] {
    const ScopedSetting arena("MPND_ARENA_MAX", "1G");
    leave_address_space(300 * kMiB);
    void* buffer = nullptr;
    EXPECT_LT(mpnd_buffer_get(1, &buffer), 0);
    EXPECT_THAT(mpnd_last_error(),
                testing::ContainsRegex("MPND_ARENA_MAX.*1048576 KiB.*ulimit -v"));
  });
}

TEST(ArenaLimits, NoDescriptorLeftIsNamed) {
  if (kSanitized) GTEST_SKIP() << "UBSan needs descriptors of its own";
  with_new_arena([] {
    void* buffer = nullptr;
    limit(RLIMIT_NOFILE, 0);
    const mpnd_status status = mpnd_buffer_get(1, &buffer);
    limit(RLIMIT_NOFILE, RLIM_INFINITY);
    EXPECT_STATUS(status, MPND_ERR_LIMIT, "ulimit -n");
  });
}

TEST(ArenaLimits, OneSizeCanFillTheArenaAndGoesOnOnceOneIsPut) {
  for (const size_t size : {size_t{1024}, kMiB}) {
    with_new_arena([&] {
      const ScopedSetting arena("MPND_ARENA_MAX", "4M");
      std::vector<millpond::Buffer> held(4 * kMiB / size);
      for (millpond::Buffer& buffer : held) buffer = millpond::Buffer(size);
      void* extra = nullptr;
      EXPECT_STATUS(mpnd_buffer_get(size, &extra), MPND_ERR_LIMIT, "MPND_ARENA_MAX");
      void* freed = std::exchange(held.front(), {}).data();
      EXPECT_OK(mpnd_buffer_get(size, &extra));
      EXPECT_EQ(extra, freed);
    });
  }
}

TEST(ArenaLimits, FreeLargeBuffersMakeRoomForAnotherSize) {
  with_new_arena([] {
    const ScopedSetting arena("MPND_ARENA_MAX", "4M");
    for (const size_t size : {3 * kMiB, 4 * kMiB, size_t{64}}) fill(millpond::Buffer(size), 1);
    EXPECT_LT(backed_bytes(), kMiB);
  });
}

}  // namespace
}  // namespace mpnd::test
