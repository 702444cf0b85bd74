// Where network peers call. It can stand before the network behind it has been loaded.
#pragma once

#include "transport/net/lifeline.hpp"
#include "transport/net/plugins.hpp"

namespace mpnd::net {

struct Door {
  /// Listens, and writes where into `address`.
  Door(Kind network_kind, Interface on, const Settings& settings, Address& address);

  [[nodiscard]] bool has_caller() const noexcept;
  /// Hangs up on a caller. A peer calls again a few times before it counts us as lost.
  void turn_away() const;

  Kind kind;
  Interface interface;
  Lifeline listener;
};

}  // namespace mpnd::net
