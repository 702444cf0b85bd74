// Flow control. Each ordered frame costs its sender credit, which the receiver returns as it reads,
// together with word of how much memory it has left for unexpected messages. The more peers
// it has, the narrower it makes their windows, so that all that they may send fits its cap.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// More than a frame with that much payload can cost its receiver in headers.
constexpr uint64_t cost_of(size_t payload) { return payload + 256; }

/// Whether the peer's window has room for such a frame, once the peer has caught up.
constexpr bool affordable(uint64_t window, size_t payload) {
  return cost_of(payload) <= window - window / 4;
}
static_assert(affordable(kNarrowestWindow, kLongestFetched));

/// Sizes the first window to a new peer, on the guess that its job and settings are like ours.
void open_window(Endpoint& endpoint, Peer& peer) noexcept;

void return_credit(Endpoint& endpoint, Peer& peer) noexcept;

/// Call once ordered frames have been dealt with.
[[gnu::always_inline]] inline void owe_credit(Endpoint& endpoint, Peer& peer, size_t payload,
                                              size_t frames = 1) noexcept {
  peer.owed += payload + frames * cost_of(0);
  if (peer.owed >= peer.its_window / 4) [[unlikely]] {
    return_credit(endpoint, peer);
  }
}

/// Tells the throttled peers if there is more room than they last heard.
void ease_pressure(Endpoint& endpoint) noexcept;

void on_frame(Endpoint& endpoint, Peer& peer, const Credit& credit, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Window& window, Bytes);

}  // namespace mpnd
