#include <gmock/gmock.h>

#include <filesystem>
#include <future>
#include <millpond/tbb.hpp>

#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

using millpond::numa::allowed_cpus;

class NodeArena : public testing::Test {
 protected:
  ~NodeArena() override { mpnd_pool_destroy(pool_); }
  void SetUp() override { ASSERT_OK(mpnd_pool_create(256, nullptr, &pool_)); }

  mpnd_pool pool_ = nullptr;
  const std::vector<unsigned> cpus_ = allowed_cpus();
  const std::vector<unsigned> last_cpu_{cpus_.back()};
};

TEST_F(NodeArena, ThreadIsPinnedOnlyWhileInside) {
  const std::vector first_cpu{cpus_.front()};
  millpond::NodeArena outer(0, last_cpu_);
  millpond::NodeArena inner(0, first_cpu);
  outer.execute([&] {
    EXPECT_EQ(allowed_cpus(), last_cpu_);
    EXPECT_EQ(inner.execute(allowed_cpus), first_cpu);
    EXPECT_EQ(allowed_cpus(), last_cpu_);
  });
  EXPECT_EQ(allowed_cpus(), cpus_);
}

TEST_F(NodeArena, NoWorkerStaysPinnedOnceTheArenaIsGone) {
  {
    std::promise<std::vector<unsigned>> workers_cpus;
    millpond::NodeArena arena(0, last_cpu_);
    arena.enqueue([&] { workers_cpus.set_value(allowed_cpus()); });
    EXPECT_EQ(workers_cpus.get_future().get(), last_cpu_);
  }
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    cpu_set_t cpus;
    ASSERT_EQ(sched_getaffinity(std::stoi(thread.path().filename()), sizeof cpus, &cpus), 0);
    EXPECT_EQ(CPU_COUNT(&cpus), cpus_.size());
  }
}

TEST_F(NodeArena, ThreadThatLeavesKeepsNoObjects) {
  void* cached = nullptr;
  millpond::NodeArena arena(0, last_cpu_);
  arena.execute([&] {
    EXPECT_OK(mpnd_pool_get(pool_, &cached));
    EXPECT_OK(mpnd_pool_put(pool_, cached));
  });
  mpnd_pool_stats stats{.size = sizeof stats};
  ASSERT_OK(mpnd_pool_get_stats(pool_, &stats));
  // Had the object stayed in this thread's cache, the pool would grow for the other.
  std::vector<void*> objects(stats.objects);
  std::thread([&] {
    arena.execute([&] { EXPECT_OK(mpnd_pool_get_bulk(pool_, objects.size(), objects.data())); });
  }).join();
  EXPECT_THAT(objects, testing::Contains(cached));
  EXPECT_OK(mpnd_pool_put_bulk(pool_, objects.size(), objects.data()));
}

TEST_F(NodeArena, ArenasCoverTheAllowedCpusAndPassOnAFailure) {
  millpond::NodeArenas arenas;
  std::atomic<size_t> slots = 0;
  arenas.for_each([&](const millpond::NodeArena& arena) { slots += arena.max_concurrency(); });
  EXPECT_EQ(slots, cpus_.size());
  EXPECT_THAT([&] { arenas.prefault(nullptr, 1); },
              testing::ThrowsMessage<millpond::Error>(testing::HasSubstr("null")));
}

TEST_F(NodeArena, PrefaultMakesRoomForAllTheObjects) {
  millpond::NodeArenas().prefault(pool_, 20'001);
  mpnd_pool_stats stats{.size = sizeof stats};
  ASSERT_OK(mpnd_pool_get_stats(pool_, &stats));
  EXPECT_GE(stats.objects, 20'001);
  EXPECT_EQ(stats.held_objects, 0);
}

}  // namespace
}  // namespace mpnd::test
