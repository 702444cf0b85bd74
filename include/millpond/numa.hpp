// The machine's NUMA nodes. See numa.h.
#pragma once

#include <millpond/numa.h>

#include <algorithm>
#include <millpond/error.hpp>
#include <span>
#include <vector>

namespace millpond::numa {

inline std::span<const mpnd_numa_node> nodes() {
  const mpnd_numa_node* first = nullptr;
  size_t count = 0;
  check(mpnd_numa_nodes(&first, &count));
  return {first, count};
}

inline std::vector<unsigned> allowed_cpus() {
  size_t count = 0;
  check(mpnd_numa_allowed_cpus(nullptr, 0, &count));
  std::vector<unsigned> cpus(count);
  check(mpnd_numa_allowed_cpus(cpus.data(), cpus.size(), &count));
  cpus.resize(std::min(count, cpus.size()));
  return cpus;
}

inline unsigned current_node() {
  unsigned number = 0;
  check(mpnd_numa_current_node(&number));
  return number;
}

}  // namespace millpond::numa
