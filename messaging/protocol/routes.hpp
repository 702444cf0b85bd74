// Which transport reaches a peer. Both ends come to the same answer from the two addresses.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Completes the endpoint's address. Null if it is to have no network, as when it is `local`: the
/// program has no peer on another host. Null too if it has only a door for now.
std::unique_ptr<net::Network> open_network(Endpoint& endpoint, bool local);

/// Loads the network if a caller is waiting for that. If it cannot start, turns the caller away.
void answer_door(Endpoint& endpoint);

/// Has the descriptor that the program polls watch these too. A negative one is left out.
void watch_from_outside(const Epoll& outside, std::span<const int> descriptors);

enum class Way { kNone, kShm, kNetwork };

struct Route {
  Way way;
  const char* transport;  ///< Empty if there is no way.
  std::string why;
};

/// Loads the network if this is the first peer to need it, and raises if that cannot start.
Route route_to(Endpoint& endpoint, const Address& address);

/// Tries the transport at `index`. Raises past the last.
mpnd_transport_info try_transport(size_t index);

}  // namespace mpnd
