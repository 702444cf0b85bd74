// Lists the NUMA nodes, and says which one serves this thread.
#include <cstdio>
#include <millpond/numa.hpp>

int main() try {
  for (const mpnd_numa_node& node : millpond::numa::nodes()) {
    std::printf("node %u: %zu CPUs, %zu MiB%s\n", node.number, node.cpu_count,
                static_cast<size_t>(node.memory >> 20), node.allowed ? "" : ", not allowed");
  }
  std::printf("this thread's memory comes from node %u\n", millpond::numa::current_node());
  if (mpnd_numa_check_placement() < 0) std::printf("%s\n", mpnd_last_error());
} catch (const millpond::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
