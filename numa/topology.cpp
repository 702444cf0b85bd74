#include "numa/topology.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <utility>

#include "numa/sysfs.hpp"

namespace mpnd::numa {
namespace {

/// Starting hwloc loads every plug-in that is installed, X11 and OpenCL among them, and only the
/// environment can stop it. A machine of one node is spared that.
bool has_several_nodes() {
  const std::string online = read_attribute("/sys/devices/system/node/online");
  return !online.empty() && online != "0";
}

}  // namespace

const Topology& Topology::system() {
  // Never destroyed: threads may outlive main.
  static const Topology& topology =
      *new Topology(has_several_nodes() ? survey() : std::vector<NodeFacts>());
  return topology;
}

Topology::Topology(std::vector<NodeFacts> nodes) : nodes_(std::move(nodes)) {
  for (const NodeFacts& facts : nodes_) {
    if (facts.allowed && facts.memory > 0) memory_nodes_.push_back(facts.node);
  }
  if (memory_nodes_.empty()) memory_nodes_.push_back(Node{0});
  for (const NodeFacts& facts : nodes_) {
    const auto number = static_cast<uint32_t>(facts.node);
    if (number >= by_distance_.size()) by_distance_.resize(number + 1, memory_nodes_);
    // Ties go upward from the node and wrap, so that dry nodes do not all borrow from the first.
    std::ranges::sort(by_distance_[number], {}, [&](Node other) {
      return std::pair(distance(facts.node, other), static_cast<uint32_t>(other) - number);
    });
    for (const unsigned cpu : facts.cpus) {
      if (cpu >= near_cpu_.size()) near_cpu_.resize(cpu + 1, memory_nodes_.front());
      near_cpu_[cpu] = by_distance_[number].front();
    }
  }
}

uint64_t Topology::distance(Node from, Node to) const noexcept {
  constexpr uint64_t kLocal = 10;
  constexpr uint64_t kRemote = 20;
  const auto row = std::ranges::find(nodes_, from, &NodeFacts::node);
  const size_t column = std::ranges::find(nodes_, to, &NodeFacts::node) - nodes_.begin();
  if (row != nodes_.end() && column < row->distances.size()) return row->distances[column];
  return from == to ? kLocal : kRemote;
}

std::span<const Node> Topology::by_distance(Node node) const noexcept {
  const auto number = static_cast<size_t>(node);
  return number < by_distance_.size() ? by_distance_[number] : memory_nodes_;
}

Node Topology::node_near(unsigned cpu) const noexcept {
  return cpu < near_cpu_.size() ? near_cpu_[cpu] : memory_nodes_.front();
}

Node Topology::current_node() const noexcept {
  return memory_nodes_.size() == 1 ? memory_nodes_.front() : node_near(sched_getcpu());
}

bool Topology::place(std::span<std::byte> bytes, Node node) noexcept {
  constexpr size_t kMostNodes = 1024;  // The kernel's largest MAX_NUMNODES.
  constexpr size_t kWordBits = std::numeric_limits<unsigned long>::digits;
  const auto number = static_cast<size_t>(node);
  if (number >= kMostNodes) {
    errno = EINVAL;
    return false;
  }
  std::array<unsigned long, kMostNodes / kWordBits> mask{};
  mask[number / kWordBits] = 1UL << number % kWordBits;
  // The kernel reads one bit fewer than it is told.
  return syscall(SYS_mbind, bytes.data(), bytes.size(), MPOL_PREFERRED, mask.data(), kMostNodes + 1,
                 0) == 0;
}

}  // namespace mpnd::numa
