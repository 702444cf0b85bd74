#include <gmock/gmock.h>
#include <linux/mempolicy.h>
#include <millpond/buffer.h>
#include <millpond/pool.h>

#include <cstring>
#include <millpond/numa.hpp>
#include <millpond/region.hpp>

#include "tests/lab/lab.hpp"
#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

using testing::ElementsAre;
using Objects = std::vector<void*>;

struct Kind {
  const char* name;
  bool buffers;
  size_t size;
  size_t count;  ///< Enough to pass through several chunks and magazines.
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; }

/// A pool of its own, or the message buffers.
class Source {
 public:
  explicit Source(const Kind& kind, mpnd_pool_attributes attributes = {}) : kind_(kind) {
    attributes.size = sizeof attributes;
    if (kind.buffers) return;
    EXPECT_OK(mpnd_pool_create(kind.size, &attributes, &pool_));
  }

  [[nodiscard]] mpnd_pool pool() const { return pool_; }

  [[nodiscard]] Objects get() const {
    Objects objects(kind_.count);
    for (void*& object : objects) {
      EXPECT_OK(kind_.buffers ? mpnd_buffer_get(kind_.size, &object)
                              : mpnd_pool_get(pool_, &object));
    }
    return objects;
  }

  void put(const Objects& objects) const {
    for (void* object : objects) {
      EXPECT_OK(kind_.buffers ? mpnd_buffer_put(object) : mpnd_pool_put(pool_, object));
    }
  }

  /// Touches them from CPU 0, so that a first touch cannot pass for placement anywhere else.
  [[nodiscard]] std::set<int> nodes(const Objects& objects) const {
    on_cpu(0, [&] {
      for (void* object : objects) std::memset(object, 1, kind_.size);
    });
    return nodes_of(objects, kind_.size);
  }

 private:
  Kind kind_;
  mpnd_pool pool_ = nullptr;
};

void enter_cpuset(const char* cpus, const char* nodes) {
  enter_cgroup({{"cpuset.cpus", cpus}, {"cpuset.mems", nodes}});
}

class Placement : public Lab, public testing::WithParamInterface<Kind> {
  ScopedSetting arena_{"MPND_ARENA_MAX", "2G"};  // Which pools buffers of up to 128 KiB.
};

TEST_P(Placement, EachCpuGetsItsOwnNodeOrTheNearestWithMemory) {
  in_own_process([] {
    const Source source(GetParam());
    for (const auto& [cpu, node] : {std::pair{1, 1}, {2, 3}, {0, 0}, {3, 3}}) {
      Objects objects;
      on_cpu(cpu, [&] { objects = source.get(); });
      EXPECT_THAT(source.nodes(objects), ElementsAre(node)) << "CPU " << cpu;
    }
  });
}

TEST_P(Placement, ObjectsFreedOnAnotherNodeGoHome) {
  in_own_process([] {
    const Source source(GetParam());
    Objects first;
    on_cpu(1, [&] { first = source.get(); });
    on_cpu(3, [&] {
      source.put(first);
      EXPECT_THAT(source.nodes(source.get()), ElementsAre(3));
    });
    on_cpu(1, [&] {
      const Objects again = source.get();
      EXPECT_THAT(source.nodes(again), ElementsAre(1));
      const auto reused = std::ranges::count_if(
          again, [&](void* object) { return std::ranges::find(first, object) != first.end(); });
      EXPECT_GT(2 * reused, std::ssize(first));
    });
  });
}

TEST_P(Placement, ThreadThatMovedFindsItsNewNode) {
  in_own_process([] {
    const Source source(GetParam());
    move_to_cpu(1);
    source.put(source.get());
    move_to_cpu(3);
    std::ignore = source.get();  // Uses up what the thread had cached.
    EXPECT_THAT(source.nodes(source.get()), ElementsAre(3));
  });
}

TEST_P(Placement, ThreadThatBindsFindsItsNewNodeAtOnce) {
  in_own_process([] {
    const Source source(GetParam());
    move_to_cpu(1);
    source.put(source.get());
    move_to_cpu(3);
    EXPECT_OK(mpnd_thread_bind());
    EXPECT_THAT(source.nodes(source.get()), ElementsAre(3));
  });
}

TEST_P(Placement, NarrowCpusetGetsTheNearestAllowedNode) {
  in_own_process([] {
    enter_cpuset("0", "3-4");
    const Source source(GetParam());
    EXPECT_EQ(millpond::numa::current_node(), 3);
    EXPECT_THAT(source.nodes(source.get()), ElementsAre(3));
  });
}

TEST_P(Placement, ProcessBoundToNodeWithoutCpusGetsThatNode) {
  in_own_process([] {
    const unsigned long mask = 1 << 4;
    ASSERT_EQ(syscall(SYS_set_mempolicy, MPOL_BIND, &mask, 64), 0);
    const Source source(GetParam());
    EXPECT_THAT(source.nodes(source.get()), ElementsAre(4));
  });
}

TEST_P(Placement, WhereMbindIsDeniedTheFirstTouchDecides) {
  in_own_process([] {
    deny(SYS_mbind);
    EXPECT_STATUS(mpnd_numa_check_placement(), MPND_ERR_UNAVAILABLE, "first touches");
    move_to_cpu(1);
    const Source source(GetParam());
    const Objects objects = source.get();
    for (void* object : objects) std::memset(object, 1, GetParam().size);
    EXPECT_THAT(source.nodes(objects), ElementsAre(1));
  });
}

TEST_P(Placement, TurnedOffLeavesTheProcessItsOwnPolicy) {
  in_own_process([] {
    const ScopedSetting off("MPND_NUMA", "off");
    const unsigned long mask = 1 << 1 | 1 << 4;
    ASSERT_EQ(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &mask, 64), 0);
    const Source source(GetParam());
    EXPECT_THAT(source.nodes(source.get()), ElementsAre(1, 4));
  });
}

INSTANTIATE_TEST_SUITE_P(Lab, Placement,
                         testing::Values(Kind{"Pool", false, 256, 2000},
                                         Kind{"SmallBuffers", true, 1000, 600},
                                         Kind{"UncachedBuffers", true, 80 << 10, 8},
                                         Kind{"LargeBuffers", true, 1 << 20, 2}),
                         testing::PrintToStringParamName());

TEST_F(Lab, NodesAreListedAsTheyAre) {
  in_own_process([] {
    enter_cpuset("1-2", "1,4");
    const std::span nodes = millpond::numa::nodes();
    ASSERT_EQ(nodes.size(), 5);
    for (unsigned number = 0; const mpnd_numa_node& node : nodes) {
      EXPECT_EQ(node.number, number);
      EXPECT_EQ(node.memory > 0, number != 2);
      EXPECT_EQ(node.allowed != 0, number == 1 || number == 4);
      EXPECT_EQ(std::vector(node.cpus, node.cpus + node.cpu_count),
                std::vector(number != 4 ? 1 : 0, number));
      ++number;
    }
    EXPECT_THAT(millpond::numa::allowed_cpus(), ElementsAre(1, 2));
    EXPECT_OK(mpnd_numa_check_placement());
  });
}

TEST_F(Lab, AllocatedRegionIsOnTheCallersNode) {
  in_own_process([] {
    move_to_cpu(2);
    const auto region = millpond::Region::allocate(1 << 20);
    EXPECT_THAT(nodes_of({region.bytes().data()}, 1 << 20), ElementsAre(3));
  });
}

TEST_F(Lab, DryNodeGrowsAndThenBorrowsFromTheNearest) {
  in_own_process([] {
    constexpr size_t kChunk = 64 << 10;
    const Source source({.size = kChunk, .count = 1}, {.max_objects = 3, .chunk_bytes = kChunk});
    for (const int cpu : {0, 1}) on_cpu(cpu, [&] { source.put(source.get()); });
    move_to_cpu(3);
    for (const int node : {3, 1, 0}) EXPECT_THAT(source.nodes(source.get()), ElementsAre(node));
  });
}

TEST_F(Lab, BuffersAreBorrowedOnlyOnceTheArenaIsFull) {
  in_own_process([] {
    const ScopedSetting arena("MPND_ARENA_MAX", "4M");
    const Source half({.buffers = true, .size = 4096, .count = 512});
    on_cpu(1, [&] { half.put(half.get()); });
    move_to_cpu(3);
    for (const int node : {3, 1}) EXPECT_THAT(half.nodes(half.get()), ElementsAre(node));
  });
}

TEST_F(Lab, NodesThatTakeTurnsToGrowUseUpNoMappings) {
  in_own_process([] {
    const auto mappings = [] {
      std::ifstream maps("/proc/self/maps");
      return std::count(std::istreambuf_iterator(maps), {}, '\n');
    };
    std::vector regions{millpond::Region::allocate(1)};
    const auto before = mappings();
    for (int turn = 0; turn < 50; ++turn) {
      move_to_cpu(turn % 2);
      regions.push_back(millpond::Region::allocate(1));
      EXPECT_THAT(nodes_of({regions.back().bytes().data()}, 1), ElementsAre(turn % 2));
    }
    EXPECT_LT(mappings(), before + 10);
  });
}

TEST_F(Lab, FullNodeSpillsToAnother) {
  in_own_process([] {
    ASSERT_OK(mpnd_setting_set("MPND_ARENA_MAX", "1G"));
    move_to_cpu(1);
    const auto region = millpond::Region::allocate(270 << 20);
    EXPECT_THAT(nodes_of({region.bytes().data()}, 270 << 20), ElementsAre(0, 1));
  });
}

}  // namespace
}  // namespace mpnd::test
