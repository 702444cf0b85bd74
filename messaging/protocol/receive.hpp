// Where tagged messages meet their receives.
#pragma once

#include <bit>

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

/// The last word of a successful receive's event, but for the peer in its low half.
template <uint64_t kFlags>
inline constexpr uint64_t kLastWordOf = kFlags << 32 | uint64_t{MPND_OP_RECEIVE} << 48;
static_assert(std::endian::native == std::endian::little && offsetof(mpnd_event, flags) == 52 &&
              offsetof(mpnd_event, operation) == 54 && sizeof(mpnd_event) == 56);

/// Fills in all but the context and the buffer.
[[gnu::always_inline]] inline void describe(mpnd_event& event, mpnd_peer peer,
                                            const Arrival& arrival) noexcept {
  event.length = arrival.length;
  event.tag = arrival.tag;
  event.data = arrival.data;
  // The rest in one store: a queue copies it as one word, and would have to wait for several.
  const bool has_data = (arrival.origin.flags & Envelope::kHasData) != 0;
  const uint64_t rest = peer | (has_data ? kLastWordOf<MPND_EVENT_DATA> : kLastWordOf<0>);
  std::memcpy(&event.peer, &rest, sizeof rest);
}

/// Holds a message that no receive matches. Changes nothing if it raises.
void keep(Endpoint& endpoint, Peer& peer, const Arrival& arrival, const std::byte* payload);

/// Takes in a message for `receive`, which is the oldest that matches or null. Changes nothing if
/// it raises.
void arrive(Endpoint& endpoint, Peer& peer, Posted* receive, const Arrival& arrival,
            const std::byte* payload);

/// Completes a posted receive that has one buffer, and room in it.
[[gnu::always_inline]] inline void fill_plainly(Endpoint& endpoint, Request& receive,
                                                mpnd_peer peer, const Arrival& arrival,
                                                const std::byte* payload) noexcept {
  void* const buffer = receive.event.buffer;
  describe(receive.event, peer, arrival);
  receive.state = Request::State::kDone;
  copy_bytes(buffer, {payload, arrival.length});
  if (receive.traits != 0) [[unlikely]] {
    finish(endpoint, receive);
  }
}

[[gnu::always_inline]] inline bool fits_plainly(const Request& receive, size_t length) noexcept {
  return length <= receive.event.capacity &&
         !receive.has(Request::kTake | Request::kMulti | Request::kScattered);
}

}  // namespace mpnd
