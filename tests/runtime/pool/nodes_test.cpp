// Which node's objects a thread gets, on a made-up machine in which two CPUs are nodes of their
// own. The lab's tests show that the pages follow.
#include "runtime/pool/directory.hpp"
#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

class PoolNodes : public testing::Test {
 protected:
  void SetUp() override {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    if (cpus_.size() < 2) GTEST_SKIP() << "needs two CPUs";
    machine_ = std::make_unique<numa::Topology>(std::vector<numa::NodeFacts>{
        {numa::Node{0}, 1, true, {cpus_[0]}}, {numa::Node{1}, 1, true, {cpus_[1]}}});
  }

  void TearDown() override {
    sched_setaffinity(0, sizeof allowed_, &allowed_);
    if (pool_ != nullptr) mpnd_pool_destroy(pool_);
  }

  /// Of chunks of 64 objects.
  void create(size_t chunks) {
    const mpnd_pool_attributes attributes{
        .max_objects = 64 * chunks, .chunk_bytes = kChunk, .flags = MPND_POOL_NO_LEAK_REPORT};
    pool_ = add_pool(std::make_unique<Pool>(kChunk / 64, attributes, read_settings(), *machine_));
  }

  void move_to(int node) const {
    cpu_set_t set{};
    CPU_SET(cpus_[node], &set);
    ASSERT_EQ(sched_setaffinity(0, sizeof set, &set), 0);
  }

  [[nodiscard]] Objects get(size_t count) const {
    Objects objects(count);
    EXPECT_OK(mpnd_pool_get_bulk(pool_, count, objects.data()));
    return objects;
  }

  void put(const Objects& objects) const {
    EXPECT_OK(mpnd_pool_put_bulk(pool_, objects.size(), objects.data()));
  }

  static size_t on_node(int node, const Objects& objects) {
    return std::ranges::count(objects, node, [](void* object) { return info_of(object).node; });
  }

  mpnd_pool pool_ = nullptr;

 private:
  cpu_set_t allowed_{};
  std::vector<unsigned> cpus_ = numa::allowed_cpus();
  std::unique_ptr<numa::Topology> machine_;
};

TEST_F(PoolNodes, ObjectsReturnToTheirHome) {
  create(4);
  move_to(0);
  const Objects first = get(128);
  const Sleeper other([&] {
    move_to(1);
    put(first);
    EXPECT_EQ(on_node(1, get(128)), 128);
  });
  EXPECT_EQ(on_node(0, get(128)), 128);
}

TEST_F(PoolNodes, DryNodeGrowsAndThenBorrows) {
  create(2);
  move_to(0);
  put(get(1));
  move_to(1);
  EXPECT_OK(mpnd_thread_bind());
  EXPECT_EQ(on_node(1, get(64)), 64);
  EXPECT_EQ(on_node(0, get(64)), 64);
}

TEST_F(PoolNodes, ThreadThatMovedFindsItsNodeAtTheNextRefill) {
  create(4);
  move_to(0);
  put(get(1));
  move_to(1);
  EXPECT_GE(on_node(1, get(64)), 32);
  EXPECT_EQ(on_node(1, get(64)), 64);
}

TEST_F(PoolNodes, TrimmedChunkServesAnotherNode) {
  create(2);
  for (const int node : {0, 1, 0}) {
    move_to(node);
    const Objects objects = get(128);
    EXPECT_EQ(on_node(node, objects), 128);
    put(objects);
    EXPECT_OK(mpnd_pool_trim(pool_, nullptr));
  }
}

TEST_F(PoolNodes, SettingTurnsNodesOff) {
  const ScopedSetting numa("MPND_NUMA", "off");
  create(2);
  move_to(1);
  EXPECT_EQ(on_node(0, get(128)), 128);
}

}  // namespace
}  // namespace mpnd::test
