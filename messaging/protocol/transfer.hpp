// Moves the payload of an offer, once the receiver has a place for it.
//
//   source    destination   who copies
//   pooled    pooled        the receiver, or both ends, half each; or the sender: see pulls.hpp
//   pooled    ordinary      the receiver
//   ordinary  pooled        the sender
//   ordinary  ordinary      both ends, in a pipeline of pieces
//
// Whatever is left to a sender that is not making progress, the receiver does itself if it can.
// On a network the receiver reads the source, and pieces serve where either end is not registered.
#pragma once

#include "messaging/core/endpoint.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

/// Fills `request`, whose event has the offer's length, then answers and completes it.
void start_transfer(Endpoint& endpoint, Peer& peer, Request& request,
                    const Origin& origin) noexcept;

/// Tells the sender that we are done with its message and its memory.
void dismiss(Endpoint& endpoint, Peer& peer, const Origin& origin, mpnd_status status) noexcept;

/// Runs `start`, which makes a request for the peer's operation. If we are short of requests or
/// memory, that operation fails: waiting would hold up the answers that free some.
template <class Start>
void serve(Endpoint& endpoint, Peer& peer, uint64_t handle, Start start) noexcept {
  const mpnd_status status = guarded(start);
  if (status != MPND_OK) dismiss(endpoint, peer, {.handle = handle}, status);
}

/// Sends pieces for as long as there is room. Returns how many.
int stream(Endpoint& endpoint, Peer& peer) noexcept;

/// Takes over transfers from a sender that has been quiet for `patience`. Returns how many.
int rescue(Endpoint& endpoint, Peer& peer, uint64_t patience) noexcept;

/// Ends a transfer that is in the peer's `receiving` list.
void end_transfer(Endpoint& endpoint, Peer& peer, Request& request, mpnd_status status) noexcept;

/// Completes a request that is in the peer's `awaiting` or `streaming` list.
void end_awaited(Endpoint& endpoint, Peer& peer, Request& request, mpnd_status status) noexcept;

/// The request that the peer may answer under that handle. Raises if there is none.
Request& awaited(Endpoint& endpoint, const Peer& peer, uint64_t handle);

void on_frame(Endpoint& endpoint, Peer& peer, const Accept& accept, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Piece& piece, Bytes payload);
void on_frame(Endpoint& endpoint, Peer& peer, const Wrote& wrote, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Done& done, Bytes fetched);

}  // namespace mpnd
