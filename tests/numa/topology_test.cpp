#include "numa/topology.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <millpond/numa.hpp>

#include "numa/nic.hpp"
#include "tests/support/expect.hpp"

namespace mpnd::numa {
namespace {

using testing::Contains;
using testing::ElementsAre;

std::vector<unsigned> numbers(std::span<const Node> nodes) {
  std::vector<unsigned> result;
  for (const Node node : nodes) result.push_back(static_cast<unsigned>(node));
  return result;
}

/// Node 1 has no memory, node 2 is not allowed, and node 8 has no CPU.
Topology odd_machine() {
  return Topology({{Node{0}, 1, true, {0, 1}, {10, 30, 20, 40}},
                   {Node{1}, 0, true, {2}, {30, 10, 12, 15}},
                   {Node{2}, 1, false, {5}, {20, 12, 10, 25}},
                   {Node{8}, 1, true, {}, {40, 15, 25, 10}}});
}

TEST(Topology, OnlyAllowedNodesWithMemoryServe) {
  EXPECT_THAT(numbers(odd_machine().memory_nodes()), ElementsAre(0, 8));
}

TEST(Topology, CpuIsServedByTheNearestAllowedMemory) {
  const Topology topology = odd_machine();
  EXPECT_EQ(topology.node_near(1), Node{0});
  EXPECT_EQ(topology.node_near(2), Node{8});
  EXPECT_EQ(topology.node_near(5), Node{0});
  EXPECT_EQ(topology.node_near(~0U), Node{0});
}

TEST(Topology, EveryNodeRanksAllTheMemory) {
  const Topology topology = odd_machine();
  EXPECT_THAT(numbers(topology.by_distance(Node{8})), ElementsAre(8, 0));
  EXPECT_THAT(numbers(topology.by_distance(Node{1})), ElementsAre(8, 0));
  EXPECT_THAT(numbers(topology.by_distance(Node{4})), ElementsAre(0, 8));
  EXPECT_THAT(numbers(topology.by_distance(Node{99})), ElementsAre(0, 8));
}

TEST(Topology, NodesAtEqualDistanceAreRankedRoundFromTheCaller) {
  const Topology topology({{Node{0}, 1}, {Node{1}, 1}, {Node{2}, 1}});
  EXPECT_THAT(numbers(topology.by_distance(Node{1})), ElementsAre(1, 2, 0));
}

TEST(Topology, UnreadableMachineHasOneNode) {
  const Topology topology({});
  EXPECT_THAT(numbers(topology.memory_nodes()), ElementsAre(0));
  EXPECT_EQ(topology.current_node(), Node{0});
}

TEST(Topology, NodeThatCannotExistIsRefused) { EXPECT_FALSE(Topology::place({}, Node{1 << 20})); }

TEST(Topology, SurveyListsEachAllowedCpuOnceAndLeavesAffinityAlone) {
  const std::vector before = millpond::numa::allowed_cpus();
  std::vector<unsigned> cpus;
  std::vector<unsigned> nodes;
  for (const mpnd_numa_node& node : millpond::numa::nodes()) {
    cpus.insert(cpus.end(), node.cpus, node.cpus + node.cpu_count);
    nodes.push_back(node.number);
  }
  ASSERT_FALSE(before.empty());
  for (const unsigned cpu : before) EXPECT_THAT(cpus, Contains(cpu).Times(1));
  EXPECT_THAT(nodes, Contains(millpond::numa::current_node()));
  EXPECT_EQ(millpond::numa::allowed_cpus(), before);
}

TEST(Topology, NullResultsAreNamed) {
  size_t count = 0;
  EXPECT_STATUS(mpnd_numa_nodes(nullptr, &count), MPND_ERR_ARGUMENT, "nodes");
  EXPECT_STATUS(mpnd_numa_allowed_cpus(nullptr, 1, &count), MPND_ERR_ARGUMENT, "cpus");
  EXPECT_STATUS(mpnd_numa_current_node(nullptr), MPND_ERR_ARGUMENT, "number");
}

TEST(Nic, NearestIsChosenAndUnknownComesLast) {
  const std::string classes = testing::TempDir() + "millpond-nics-" + std::to_string(getpid());
  for (const auto& [device, node] :
       {std::pair{"net/veth", -1}, {"net/eth", 0}, {"infiniband/ib", 1}}) {
    const auto folder = std::filesystem::path(classes) / device / "device";
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "numa_node") << node << '\n';
  }
  const std::vector<std::string> names{"absent", "veth", "eth", "ib"};
  EXPECT_EQ(nearest_nic(names, odd_machine(), Node{0}, classes), 2);
  EXPECT_EQ(nearest_nic(names, odd_machine(), Node{8}, classes), 3);
  EXPECT_EQ(nearest_nic(std::span(names).first(2), odd_machine(), Node{0}, classes), 0);
  std::filesystem::remove_all(classes);
}

}  // namespace
}  // namespace mpnd::numa
