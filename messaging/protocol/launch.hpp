// Chooses the frame that starts an operation, when its turn comes.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Starts the first operation of the peer's backlog, and any small sends behind it that can share
/// its frame. False if it must wait for room, for credit or for earlier operations.
bool launch(Endpoint& endpoint, Peer& peer) noexcept;

/// Completes the sends whose frames have left a link that held them for a while. Returns how many.
int complete_departed(Endpoint& endpoint, Peer& peer) noexcept;

/// Describes the request's memory to the peer.
Offer offer_of(Link& link, Request& request) noexcept;

}  // namespace mpnd
