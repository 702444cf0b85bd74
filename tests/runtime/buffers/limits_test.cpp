#include "tests/runtime/buffers/fixture.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

void use_buffers_up_to(size_t largest) {
  std::vector<millpond::Buffer> held;
  for (size_t size = 1; size <= largest; size += 1 + size / 2) fill(held.emplace_back(size), 1);
}

TEST(ArenaLimits, DefaultLeavesMostOfUlimitVToTheProgram) {
  in_own_process([] {
    leave_address_space(300 * kMiB);
    use_buffers_up_to(4 * kMiB);
    EXPECT_EQ(Arena::instance().size(), 64 * kMiB);
    EXPECT_GT(address_space_left(), 150 * kMiB);
  });
}

TEST(ArenaLimits, DefaultFitsUlimitF) {
  in_own_process([] {
    limit(RLIMIT_FSIZE, 3 * kMiB);
    use_buffers_up_to(2000);
    EXPECT_EQ(Arena::instance().size(), 2 * kMiB);
    void* buffer = nullptr;
    EXPECT_STATUS(mpnd_buffer_get(3 * kMiB, &buffer), MPND_ERR_LIMIT, "ulimit -v and -f");
  });
}

TEST(ArenaLimits, TinyUlimitFIsNamedWithTheAmountAndMayBeRaised) {
  in_own_process([] {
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
  in_own_process([] {
    const ScopedSetting arena("MPND_ARENA_MAX", "1G");
    leave_address_space(300 * kMiB);
    void* buffer = nullptr;
    EXPECT_LT(mpnd_buffer_get(1, &buffer), 0);
    EXPECT_THAT(mpnd_last_error(),
                testing::ContainsRegex("MPND_ARENA_MAX.*1048576 KiB.*ulimit -v"));
  });
}

TEST(ArenaLimits, NoDescriptorLeftIsNamed) {
  SKIP_IF_SANITIZED("UBSan needs descriptors of its own");
  in_own_process([] {
    void* buffer = nullptr;
    limit(RLIMIT_NOFILE, 0);
    const mpnd_status status = mpnd_buffer_get(1, &buffer);
    limit(RLIMIT_NOFILE, RLIM_INFINITY);
    EXPECT_STATUS(status, MPND_ERR_LIMIT, "ulimit -n");
  });
}

TEST(ArenaLimits, OneSizeCanFillTheArenaAndGoesOnOnceOneIsPut) {
  for (const size_t size : {size_t{1024}, kMiB}) {
    in_own_process([&] {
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
  in_own_process([] {
    const ScopedSetting arena("MPND_ARENA_MAX", "4M");
    for (const size_t size : {3 * kMiB, 4 * kMiB, size_t{64}}) fill(millpond::Buffer(size), 1);
    EXPECT_LT(backed_bytes(), kMiB);
  });
}

}  // namespace
}  // namespace mpnd::test
