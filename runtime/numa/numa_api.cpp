// numa.h. It is here, and not in numa/, because it reports failure as the rest of the API does.
#include <millpond/numa.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "numa/topology.hpp"
#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

struct NodeList {
  NodeList() {
    if (facts.empty()) raise(MPND_ERR_SYSTEM, "hwloc cannot read the machine's topology");
    for (const numa::NodeFacts& node : facts) {
      nodes.push_back({.number = static_cast<unsigned>(node.node),
                       .allowed = node.allowed,
                       .memory = node.memory,
                       .cpus = node.cpus.data(),
                       .cpu_count = node.cpus.size()});
    }
  }

  std::vector<numa::NodeFacts> facts = numa::survey();
  std::vector<mpnd_numa_node> nodes;
};

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_numa_nodes(const mpnd_numa_node** nodes, size_t* count) {
  return guarded([&] {
    static const NodeList& list = *new NodeList;
    required(nodes, "nodes") = list.nodes.data();
    required(count, "count") = list.nodes.size();
  });
}

mpnd_status mpnd_numa_allowed_cpus(unsigned* cpus, size_t capacity, size_t* count) {
  return guarded([&] {
    const std::vector allowed = numa::allowed_cpus();
    if (allowed.empty()) raise_errno("sched_getaffinity");
    required(count, "count") = allowed.size();
    if (capacity > 0) {
      std::copy_n(allowed.begin(), std::min(capacity, allowed.size()), &required(cpus, "cpus"));
    }
  });
}

mpnd_status mpnd_numa_current_node(unsigned* number) {
  return guarded([&] {
    required(number, "number") = static_cast<unsigned>(numa::Topology::system().current_node());
  });
}

mpnd_status mpnd_numa_check_placement() {
  return guarded([] {
    const numa::Node node = numa::Topology::system().current_node();
    const Mapping page = Mapping::anonymous(page_size());
    if (!numa::Topology::place({page.data(), page.size()}, node)) {
      raise(MPND_ERR_UNAVAILABLE, "mbind: {}; pages come from the node that first touches them",
            std::system_category().message(errno));
    }
  });
}
