#include "numa/nic.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>

#include "numa/sysfs.hpp"

namespace mpnd::numa {
namespace {

/// One file a device: hwloc would walk the whole PCI tree to learn the same.
std::optional<Node> node_of(const std::string& name, const std::string& classes) {
  for (const char* kind : {"/infiniband/", "/net/", "/cxi/"}) {
    std::string path = classes;
    const std::string text =
        read_attribute(path.append(kind).append(name).append("/device/numa_node"));
    uint32_t number = 0;  // Unknown is -1, which does not parse.
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc()) {
      return Node{number};
    }
  }
  return std::nullopt;
}

}  // namespace

bool has_fast_nic() {
  return std::ranges::any_of(std::array{"/sys/class/infiniband", "/sys/class/cxi"}, [](auto* kind) {
    std::error_code absent;
    return !std::filesystem::is_empty(kind, absent) && !absent;
  });
}

size_t nearest_nic(std::span<const std::string> names) {
  const Topology& topology = Topology::system();
  return nearest_nic(names, topology, topology.current_node(), "/sys/class");
}

size_t nearest_nic(std::span<const std::string> names, const Topology& topology, Node node,
                   const std::string& classes) {
  const auto nearest = std::ranges::min_element(names, {}, [&](const std::string& name) {
    const std::optional<Node> home = node_of(name, classes);
    return home ? topology.distance(node, *home) : UINT64_MAX;
  });
  return nearest - names.begin();
}

}  // namespace mpnd::numa
