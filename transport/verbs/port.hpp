// Choosing the port of an RDMA device. rdma_cm knows a port by the IP interface that is on it.
#pragma once

#include "transport/net/device.hpp"
#include "transport/verbs/objects.hpp"

namespace mpnd::verbs {

struct Port {
  /// Raises, naming what there is, unless a port is active and meets the wishes.
  explicit Port(const net::Wishes& wishes);

  EventChannel events;
  ConnectionId listener;  ///< Bound to the interface's address.
  /// Our own. rdma_cm's is shared with the whole process, its events too, and is of no use after a
  /// fork.
  Context context;
  uint8_t number = 0;
  ibv_device_attr device{};
  ibv_port_attr attributes{};
  net::Interface interface;
  std::string description;
};

}  // namespace mpnd::verbs
