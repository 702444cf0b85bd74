// Buffers that change hands. A give that stays under the peer's cap is a loan: an offer whose
// answer comes only when the taker releases the buffer, and which then puts it back in its pool.
#pragma once

#include "messaging/protocol/completion.hpp"

namespace mpnd {

/// A message buffer. Raises if there is none.
std::byte* required_buffer(size_t size);

/// Sends the draft's buffer, and disposes of it in the end.
void give(Endpoint& endpoint, Peer& peer, Draft send);

/// Gives a take its buffer. Returns whether that is the sender's, with the message in it already.
bool find_buffer(Endpoint& endpoint, Peer& peer, Request& take, const Arrival& arrival);

/// Tells lenders of the buffers that the program has released. Returns how many.
int return_loans(Endpoint& endpoint) noexcept;

}  // namespace mpnd
