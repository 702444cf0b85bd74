// Which NUMA nodes a pool keeps depots for.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "numa/topology.hpp"
#include "runtime/pool/generations.hpp"

namespace mpnd {

class Homes {
 public:
  /// One for each node with memory, or only one if not `by_node`.
  Homes(const numa::Topology& topology, bool by_node)
      : topology_(topology), nodes_(topology.memory_nodes()) {
    by_node = by_node && nodes_.size() <= Generations::kMostHomes;
    places_ = by_node && topology.is_numa();
    if (!by_node) nodes_ = nodes_.first(1);
    for (const numa::Node from : nodes_) {
      for (const numa::Node to : by_node ? topology.by_distance(from) : nodes_) {
        by_distance_.push_back(home_of(to));
      }
    }
  }

  [[nodiscard]] size_t size() const noexcept { return nodes_.size(); }
  [[nodiscard]] numa::Node node(Home home) const noexcept { return nodes_[size_t(home)]; }

  /// The calling thread's.
  [[nodiscard]] Home current() const noexcept {
    return size() == 1 ? Home{0} : home_of(topology_.current_node());
  }

  /// All homes, starting with `home` itself.
  [[nodiscard]] std::span<const Home> by_distance(Home home) const noexcept {
    return std::span(by_distance_).subspan(size_t(home) * size(), size());
  }

  /// Where mbind is denied, pages land on the node of the thread that first touches them.
  void place(std::span<std::byte> bytes, Home home) const noexcept {
    if (places_) numa::Topology::place(bytes, node(home));
  }

 private:
  friend class Inspector;

  [[nodiscard]] Home home_of(numa::Node node) const noexcept {
    return Home(std::ranges::find(nodes_, node) - nodes_.begin());
  }

  const numa::Topology& topology_;
  std::span<const numa::Node> nodes_;
  bool places_;
  std::vector<Home> by_distance_;
};

}  // namespace mpnd
