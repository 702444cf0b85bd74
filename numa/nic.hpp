// Choosing among network devices by where they are plugged in.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "numa/topology.hpp"

namespace mpnd::numa {

/// Whether the host has a device that offers more than sockets.
bool has_fast_nic();

/// The position in `names` (such as "mlx5_0" or "eth1") of the device nearest the calling thread.
/// Of equals it is the first, and devices of unknown place come last.
size_t nearest_nic(std::span<const std::string> names);

/// The same from `node`, on a machine whose device classes are the folders of `classes`.
size_t nearest_nic(std::span<const std::string> names, const Topology& topology, Node node,
                   const std::string& classes);

}  // namespace mpnd::numa
