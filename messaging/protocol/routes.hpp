// Which transport reaches a peer. Both ends come to the same answer from the two addresses.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Opens the endpoint's transports. `local`: the program has no peer on another host.
void open_transports(Endpoint& endpoint, bool local);

enum class Way { kNone, kShm, kNetwork };

struct Route {
  Way way;
  const char* transport;  ///< Empty if there is no way.
  std::string why;
};

Route route_to(const Endpoint& endpoint, const Address& address);

/// Tries the transport at `index`. Raises past the last.
mpnd_transport_info try_transport(size_t index);

}  // namespace mpnd
