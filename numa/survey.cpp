#include "numa/survey.hpp"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <new>

namespace mpnd::numa {
namespace {

using Machine = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Machine load_nodes_and_cpus() {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return {nullptr, hwloc_topology_destroy};
  Machine machine(raw, hwloc_topology_destroy);
  // Nodes and CPUs cannot be filtered out. Caches, cores and devices are most of hwloc's time.
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  // A node has the CPUs of the object that it hangs from, so each needs a group of its own.
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // The x86 component runs CPUID on every CPU, by binding the caller to each in turn.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (hwloc_topology_load(raw) != 0) machine.reset();
  return machine;
}

Bitmap allowed_nodes(hwloc_topology_t machine) {
  Bitmap nodes(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!nodes) throw std::bad_alloc();
  hwloc_membind_policy_t policy{};
  // Placement overrides the policy that numactl gave the process, so stay within its nodes.
  const bool bound = hwloc_get_membind(machine, nodes.get(), &policy,
                                       HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0 &&
                     policy == HWLOC_MEMBIND_BIND;
  if (!bound) hwloc_bitmap_fill(nodes.get());
  hwloc_bitmap_and(nodes.get(), nodes.get(), hwloc_topology_get_allowed_nodeset(machine));
  return nodes;
}

std::vector<hwloc_obj_t> objects_by_number(hwloc_topology_t machine, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_by_type(machine, type, object)) != nullptr;) {
    objects.push_back(object);
  }
  std::ranges::sort(objects, {}, &hwloc_obj::os_index);
  return objects;
}

/// hwloc gives a node without CPUs those of its neighbours, so several nodes can claim one CPU.
/// Its own is the first of the narrowest.
size_t home_of(unsigned cpu, const std::vector<hwloc_obj_t>& nodes) {
  const auto home = std::ranges::min_element(nodes, {}, [&](hwloc_obj_t node) {
    return hwloc_bitmap_isset(node->cpuset, cpu) ? hwloc_bitmap_weight(node->cpuset) : INT_MAX;
  });
  return home - nodes.begin();
}

void add_distances(hwloc_topology_t machine, const std::vector<hwloc_obj_t>& nodes,
                   std::vector<NodeFacts>& facts) {
  hwloc_distances_s* matrix = nullptr;
  unsigned count = 1;
  if (hwloc_distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                  HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) != 0 ||
      count == 0) {
    return;
  }
  const auto release = [&](hwloc_distances_s* held) { hwloc_distances_release(machine, held); };
  const std::unique_ptr<hwloc_distances_s, decltype(release)> owner(matrix, release);
  for (size_t from = 0; from < nodes.size(); ++from) {
    for (hwloc_obj_t to : nodes) {
      hwloc_uint64_t there = UINT64_MAX;
      hwloc_uint64_t back = 0;
      hwloc_distances_obj_pair_values(matrix, nodes[from], to, &there, &back);
      facts[from].distances.push_back(there);
    }
  }
}

}  // namespace

std::vector<NodeFacts> survey() {
  const Machine machine = load_nodes_and_cpus();
  if (!machine) return {};
  const Bitmap allowed = allowed_nodes(machine.get());
  const std::vector nodes = objects_by_number(machine.get(), HWLOC_OBJ_NUMANODE);
  std::vector<NodeFacts> facts;
  facts.reserve(nodes.size());
  for (hwloc_obj_t node : nodes) {
    facts.push_back({.node = Node{node->os_index},
                     .memory = node->attr->numanode.local_memory,
                     .allowed = hwloc_bitmap_isset(allowed.get(), node->os_index) != 0});
  }
  for (hwloc_obj_t cpu : objects_by_number(machine.get(), HWLOC_OBJ_PU)) {
    facts[home_of(cpu->os_index, nodes)].cpus.push_back(cpu->os_index);
  }
  add_distances(machine.get(), nodes, facts);
  return facts;
}

std::vector<unsigned> allowed_cpus() {
  constexpr unsigned kMostCpus = 8192;  // The largest NR_CPUS; one cpu_set_t holds only 1024.
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {};
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace mpnd::numa
