// Where tagged messages meet their receives.
#pragma once

#include "messaging/protocol/completion.hpp"
#include "messaging/protocol/credit.hpp"

namespace mpnd {

[[gnu::always_inline]] inline void post(Endpoint& endpoint, Request& receive,
                                        const Pattern& pattern) noexcept {
  receive.pattern = pattern;
  receive.state = Request::State::kPosted;
  endpoint.posted.push(receive);
}

/// Gives a new receive the oldest message that matches, or posts it. It may complete.
void start_receive(Endpoint& endpoint, Draft receive, const Pattern& pattern);

/// Gives a new receive this unexpected message.
void receive_claimed(Endpoint& endpoint, Draft receive, Message& message);

/// Completes a posted receive with no message.
void end_posted(Endpoint& endpoint, Request& receive, mpnd_status status) noexcept;

/// Takes a message out of the unexpected queue, for receive_claimed().
void claim(Endpoint& endpoint, Message& message) noexcept;

/// Frees an unexpected message, and tells a sender that waits for it that it was not received.
void refuse(Endpoint& endpoint, Message& message) noexcept;

inline void describe(mpnd_event& event, mpnd_peer peer, const Arrival& arrival) noexcept {
  event.length = arrival.length;
  event.tag = arrival.tag;
  event.data = arrival.data;
  event.peer = peer;
  event.flags = (arrival.origin.flags & Envelope::kHasData) != 0 ? MPND_EVENT_DATA : 0;
}

/// Takes in a message for `receive`, which is the oldest that matches or null. Changes nothing if
/// it raises.
void arrive(Endpoint& endpoint, Peer& peer, Posted* receive, const Arrival& arrival,
            const std::byte* payload);

/// The same for a message that needs no answer, in line if it goes to an ordinary buffer. Returns
/// false if it used up the last receive: the next message had better wait in the ring for its own.
[[gnu::always_inline]] inline bool arrive_eager(Endpoint& endpoint, Peer& peer, uint64_t tag,
                                                uint64_t data, uint16_t flags, Bytes payload) {
  auto* receive = static_cast<Request*>(endpoint.posted.find(peer.id, tag));
  if (receive == nullptr || payload.size() > receive->event.capacity ||
      receive->has(Request::kTake | Request::kMulti | Request::kScattered)) [[unlikely]] {
    arrive(endpoint, peer, receive, {tag, data, payload.size(), {.flags = flags}}, payload.data());
  } else {
    endpoint.posted.remove(*receive);
    describe(receive->event, peer.id, {tag, data, payload.size(), {.flags = flags}});
    copy_bytes(receive->event.buffer, payload);
    endpoint.statistics.count_received(payload.size());
    complete(endpoint, *receive, MPND_OK);
  }
  owe_credit(endpoint, peer, payload.size());
  return receive == nullptr || !endpoint.posted.empty();
}

}  // namespace mpnd
