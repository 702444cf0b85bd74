// Which transport reaches a peer. Both ends come to the same answer from the two addresses.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Completes the endpoint's address. Null if it is to have no network, as when it is `local`: the
/// program has no peer on another host.
std::unique_ptr<net::Network> open_network(Endpoint& endpoint, bool local);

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
