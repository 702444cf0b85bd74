// The shortest way in: from a local peer's ring to the buffer of a receive that blocks.
#pragma once

#include "messaging/protocol/peers.hpp"
#include "messaging/waiting/progress.hpp"

namespace mpnd {

/// A blocking receive with no request: watches one local peer's ring for about a microsecond, if
/// nothing can come before it and the endpoint has nothing else to do.
[[gnu::always_inline]] inline bool receive_directly(Endpoint& endpoint, const Pattern& pattern,
                                                    void* buffer, size_t capacity,
                                                    mpnd_event* event) noexcept {
  constexpr int kTries = 2048;
  constexpr unsigned kMostInARow = 32;  // Then other peers get a turn.
  Peer* peer = used_peer(endpoint, pattern.peer);
  if (peer == nullptr || peer->local == nullptr || !endpoint.posted.empty() ||
      !endpoint.unexpected.empty() || endpoint.callbacks > 0 || has_chores(endpoint)) {
    return false;
  }
  if (++endpoint.direct_receives % kMostInARow == 0) {
    endpoint.rounds_to_tick = 1;
    return false;
  }
  size_t length = 0;
  const auto accept = [&]<class Header>(Header, Frame frame) __attribute__((always_inline)) {
    if (!Inbox::is<Header>(frame)) return false;
    const Arrival arrival = Inbox::read_eager<Header>(frame.bytes);
    if (!pattern.matches(peer->id, arrival.tag) || arrival.length > capacity) return false;
    length = arrival.length;
    copy_bytes(buffer, frame.bytes.subspan(sizeof(Header)));
    if (event != nullptr) {
      *event = {.buffer = buffer, .capacity = capacity};
      describe(*event, peer->id, arrival);
    }
    return true;
  };
  const auto use = [&](Frame frame) __attribute__((always_inline)) {
    return accept(Eager{}, frame) || accept(EagerData{}, frame);
  };
  if (!peer->local->take_next(endpoint.company.crowded() ? 1 : kTries, use)) return false;
  peer->traffic.count_received(length);
  owe_credit(endpoint, *peer, length);
  return true;
}

}  // namespace mpnd
