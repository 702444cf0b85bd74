#include <gmock/gmock.h>
#include <millpond/pool.h>

#include <millpond/buffer.hpp>

#include "tests/lab/lab.hpp"
#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

constexpr size_t kHuge = 2 << 20;

/// The kernel gives huge pages only where they are asked for, so any that a test sees are ours.
class HugePages : public Lab {
 protected:
  void SetUp() override {
    Lab::SetUp();
    if (!IsSkipped()) offer("madvise", "advise");
  }

  static void offer(const char* private_memory, const char* shared_memory) {
    write_kernel_file("/sys/kernel/mm/transparent_hugepage/enabled", private_memory);
    write_kernel_file("/sys/kernel/mm/transparent_hugepage/shmem_enabled", shared_memory);
  }

  static size_t huge_bytes() {
    size_t bytes = 0;
    for (const char* kind : {"AnonHugePages:", "ShmemPmdMapped:", "Private_Hugetlb:"}) {
      bytes += memory_figure("/proc/self/smaps_rollup", kind);
    }
    return bytes;
  }
};

TEST_F(HugePages, BuffersUseThemWhileTheyLast) {
  in_own_process([] {
    move_to_cpu(1);
    const millpond::Buffer first(2 * kHuge);
    const size_t huge = huge_bytes();
    EXPECT_GE(huge, first.size());
    offer("never", "never");
    const millpond::Buffer second(4 * kHuge);
    EXPECT_EQ(huge_bytes(), huge);
    EXPECT_THAT(nodes_of({first.data(), second.data()}, first.size()), testing::ElementsAre(1));
  });
}

TEST_F(HugePages, PoolsUseThemWhileTheyLast) {
  in_own_process([] {
    move_to_cpu(1);
    mpnd_pool pool = nullptr;
    ASSERT_OK(mpnd_pool_create(4096, nullptr, &pool));
    ASSERT_OK(mpnd_pool_prefault(pool, 4096));
    const size_t huge = huge_bytes();
    EXPECT_GE(huge, 4 * kHuge);
    offer("never", "never");
    ASSERT_OK(mpnd_pool_prefault(pool, 4096));
    EXPECT_EQ(huge_bytes(), huge);
    std::vector<void*> objects(8192);
    ASSERT_OK(mpnd_pool_get_bulk(pool, objects.size(), objects.data()));
    EXPECT_THAT(nodes_of(objects, 4096), testing::ElementsAre(1));
  });
}

TEST_F(HugePages, SettingTurnsThemOff) {
  in_own_process([] {
    const ScopedSetting off("MPND_HUGE_PAGES", "off");
    mpnd_pool pool = nullptr;
    ASSERT_OK(mpnd_pool_create(4096, nullptr, &pool));
    ASSERT_OK(mpnd_pool_prefault(pool, 4096));
    const millpond::Buffer buffer(2 * kHuge);
    EXPECT_EQ(huge_bytes(), 0);
  });
}

}  // namespace
}  // namespace mpnd::test
