// What hwloc and the kernel say about the machine, as plain data.
#pragma once

#include <cstdint>
#include <vector>

#include "numa/node.hpp"

namespace mpnd::numa {

struct NodeFacts {
  Node node{};
  uint64_t memory = 0;              ///< In bytes.
  bool allowed = true;              ///< By the cpuset and by any binding of the caller's memory.
  std::vector<unsigned> cpus;       ///< Each CPU belongs to one node.
  std::vector<uint64_t> distances;  ///< To each node of the survey, in order. Empty if unknown.
};

/// Every node, by number; empty if hwloc fails. Takes milliseconds, and never moves the caller.
std::vector<NodeFacts> survey();

/// The CPUs on which the calling thread may run now.
std::vector<unsigned> allowed_cpus();

}  // namespace mpnd::numa
