#include <gmock/gmock.h>

#include <millpond/tbb.hpp>

#include "tests/lab/lab.hpp"
#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

TEST_F(Lab, TbbArenasRunAndPrefaultOnTheirOwnNodes) {
  in_own_process([] {
    constexpr size_t kObjects = 2048;
    constexpr size_t kSize = 4096;
    mpnd_pool pool = nullptr;
    ASSERT_OK(mpnd_pool_create(kSize, nullptr, &pool));
    millpond::NodeArenas arenas;
    ASSERT_EQ(arenas.size(), 4);
    arenas.prefault(pool, 4 * kObjects);
    arenas.for_each([&](millpond::NodeArena& arena) {
      const int node = static_cast<int>(arena.node());
      EXPECT_EQ(sched_getcpu(), node);
      std::vector<void*> objects(kObjects);
      ASSERT_OK(mpnd_pool_get_bulk(pool, objects.size(), objects.data()));
      EXPECT_THAT(nodes_of(objects, kSize), testing::ElementsAre(node == 2 ? 3 : node));
    });
  });
}

}  // namespace
}  // namespace mpnd::test
