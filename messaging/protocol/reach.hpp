// Long puts and gets that a network does with no help from the target's messaging.
//
// A region that a local peer would map is granted to a remote one as two places. Each access first
// reads the word that says whether the region is still exposed, and then writes or reads the bytes.
// If that cannot be done it goes by message after all, so that the target names what is wrong.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

void add_reach(Peer& peer, const Grant& grant) noexcept;

/// Starts a put or a get, if it can be done this way. The caller then moves it to `awaiting`.
bool start_reach(Peer& peer, Request& request) noexcept;

/// The link has ended a step of it.
void go_on_reaching(Endpoint& endpoint, Peer& peer, Request& request, bool succeeded) noexcept;

/// Tells the peer of the revoked grants that no access uses any more.
void give_up_revoked(Endpoint& endpoint, Peer& peer) noexcept;

}  // namespace mpnd
