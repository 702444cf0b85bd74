// Where memory may go, which of it is nearest, and putting pages there.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "numa/node.hpp"
#include "numa/survey.hpp"

namespace mpnd::numa {

/// Never changes once made, so any thread may use it.
class Topology {
 public:
  /// This machine's, loaded on first use.
  static const Topology& system();

  /// With no allowed node that has memory, it is a machine of one node, numbered 0.
  explicit Topology(std::vector<NodeFacts> nodes);

  /// Whether the machine has several nodes, usable or not. If not, placing pages gains nothing.
  [[nodiscard]] bool is_numa() const noexcept { return nodes_.size() > 1; }

  /// The allowed nodes that have memory, by number. Never empty.
  [[nodiscard]] std::span<const Node> memory_nodes() const noexcept { return memory_nodes_; }

  /// All of memory_nodes(), those nearest `node` first. `node` need not be one of them.
  [[nodiscard]] std::span<const Node> by_distance(Node node) const noexcept;

  /// On the firmware's scale, where a node is 10 from itself. Serves for any two nodes.
  [[nodiscard]] uint64_t distance(Node from, Node to) const noexcept;

  /// The one of memory_nodes() that is nearest `cpu`.
  [[nodiscard]] Node node_near(unsigned cpu) const noexcept;

  /// The one of memory_nodes() that is nearest the calling thread. Makes no system call.
  [[nodiscard]] Node current_node() const noexcept;

  /// Asks that the pages of `bytes`, which starts on a page, come from `node` when they are first
  /// touched, and from elsewhere if it is full. False, with errno set, where mbind is denied.
  static bool place(std::span<std::byte> bytes, Node node) noexcept;

 private:
  std::vector<NodeFacts> nodes_;
  std::vector<Node> memory_nodes_;
  std::vector<std::vector<Node>> by_distance_;  ///< Indexed by node number.
  std::vector<Node> near_cpu_;                  ///< Indexed by CPU number.
};

}  // namespace mpnd::numa
