#include "messaging/protocol/receive.hpp"

#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/transfer.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {
namespace {

/// With the handle's metadata, and the most that a size class can round a payload up by.
size_t footprint_of(const Message& message) noexcept {
  const size_t length = message.arrival.length;
  return sizeof(Message) + 16 + (message.buffer != nullptr ? length + length / 4 + 64 : 0);
}

void unpost(Endpoint& endpoint, Request& receive) noexcept {
  if (receive.state == Request::State::kPosted) endpoint.posted.remove(receive);
}

/// The receive is in no list, and has a buffer.
void fill(Endpoint& endpoint, Peer& peer, Request& receive, const Arrival& arrival,
          const std::byte* payload) noexcept {
  describe(receive.event, peer.id, arrival);
  if (arrival.origin.offered) return start_transfer(endpoint, peer, receive, arrival.origin);
  receive.write(0, {payload, std::min<size_t>(arrival.length, receive.event.capacity)});
  dismiss(endpoint, peer, arrival.origin, MPND_OK);
  complete(endpoint, receive,
           arrival.length > receive.event.capacity ? MPND_ERR_TRUNCATED : MPND_OK);
}

/// Returns whether the multi-receive has room for more.
bool fill_next_part(Endpoint& endpoint, Peer& peer, Request& multi, const Arrival& arrival,
                    const std::byte* payload) {
  size_t& used = multi.extras().offset;
  const size_t size = std::min<size_t>(arrival.length, multi.event.capacity - used);
  Draft part(endpoint, new_request(endpoint, MPND_OP_RECEIVE, peer.id,
                                   static_cast<std::byte*>(multi.event.buffer) + used, size));
  add_listeners(*part, multi.listeners);
  part->flags = multi.flags;
  part->event.context = multi.event.context;
  add_child(multi, *part);
  multi.event.length = used + size;
  used = std::min(round_up(used + size, 8), multi.event.capacity);
  fill(endpoint, peer, part.keep(), arrival, payload);
  if (multi.event.capacity - used >= std::max<size_t>(multi.extras().least_free, 1)) return true;
  end_posted(endpoint, multi, MPND_OK);
  return false;
}

/// Returns whether the receive wants more. Changes nothing if it raises.
[[gnu::noinline]] bool match(Endpoint& endpoint, Peer& peer, Request& receive,
                             const Arrival& arrival, const std::byte* payload) {
  if (receive.has(Request::kMulti))
    return fill_next_part(endpoint, peer, receive, arrival, payload);
  const bool borrowed =
      receive.has(Request::kTake) && find_buffer(endpoint, peer, receive, arrival);
  unpost(endpoint, receive);
  if (borrowed) {
    describe(receive.event, peer.id, arrival);
    complete(endpoint, receive, MPND_OK);
  } else {
    fill(endpoint, peer, receive, arrival, payload);
  }
  return false;
}

void drop(Endpoint& endpoint, Message& message) noexcept {
  if (!message.claimed) endpoint.unexpected.remove(message);
  --endpoint.peers[message.peer]->unexpected;
  endpoint.statistics.unexpected_bytes -= footprint_of(message);
  if (message.buffer != nullptr) put_buffer(message.buffer);
  endpoint.messages.put(message.handle);
}

bool match_kept(Endpoint& endpoint, Request& receive, Message& message) {
  const bool wants_more =
      match(endpoint, *endpoint.peers[message.peer], receive, message.arrival, message.payload());
  drop(endpoint, message);
  return wants_more;
}

/// Returns whether the multi-receive is still open.
[[gnu::noinline]] bool fill_from_kept(Endpoint& endpoint, Request& multi,
                                      const Pattern& pattern) noexcept {
  bool open = true;
  const mpnd_status status = guarded([&] {
    while (auto* message = open ? endpoint.unexpected.find(pattern) : nullptr) {
      open = match_kept(endpoint, multi, static_cast<Message&>(*message));
    }
  });
  // Staying open would let later messages overtake those that are left.
  if (status != MPND_OK) end_posted(endpoint, multi, status);
  return open && status == MPND_OK;
}

}  // namespace

void keep(Endpoint& endpoint, Peer& peer, const Arrival& arrival, const std::byte* payload) {
  const size_t length = arrival.origin.offered ? 0 : arrival.length;
  std::byte* buffer = length > Message::kSmall ? required_buffer(length) : nullptr;
  const auto [slot, handle] = endpoint.messages.get();
  if (slot == nullptr) {
    if (buffer != nullptr) put_buffer(buffer);
    raise(MPND_ERR_MEMORY, "there is no memory for another unexpected message");
  }
  Message& message = *new (slot) Message;
  message.tag = arrival.tag;
  message.peer = peer.id;
  message.claimed = false;
  message.handle = handle;
  message.arrival = arrival;
  message.buffer = buffer;
  copy_bytes(buffer != nullptr ? buffer : message.small.data(), {payload, length});
  endpoint.unexpected.push(message);
  ++peer.unexpected;
  Statistics& statistics = endpoint.statistics;
  statistics.unexpected_bytes += footprint_of(message);
  statistics.unexpected_peak = std::max(statistics.unexpected_peak, statistics.unexpected_bytes);

  Origin& origin = message.arrival.origin;
  if (origin.handle != 0 && !origin.offered && (origin.flags & Envelope::kSynchronous) == 0) {
    dismiss(endpoint, peer, std::exchange(origin, {.flags = origin.flags}), MPND_OK);
  }
}

void start_receive(Endpoint& endpoint, Draft receive, const Pattern& pattern) {
  const Peer* peer = pattern.peer != MPND_ANY_PEER ? &peer_at(endpoint, pattern.peer) : nullptr;
  const bool lost = peer != nullptr && peer->lost();
  if (endpoint.closing) raise(MPND_ERR_BUSY, "the endpoint is closing");
  auto* message = static_cast<Message*>(endpoint.unexpected.find(pattern));
  if (message == nullptr) {
    if (lost) raise_lost(*peer);
    post(endpoint, receive.keep(), pattern);
  } else if (!receive->has(Request::kMulti)) {
    receive_claimed(endpoint, std::move(receive), *message);
  } else if (Request& multi = receive.keep(); fill_from_kept(endpoint, multi, pattern)) {
    lost ? end_posted(endpoint, multi, peer->status) : post(endpoint, multi, pattern);
  }
}

void receive_claimed(Endpoint& endpoint, Draft receive, Message& message) {
  if (message.arrival.origin.handle == 0 && fits_plainly(*receive, message.arrival.length)) {
    fill_plainly(endpoint, receive.keep(), message.peer, message.arrival, message.payload());
    return drop(endpoint, message);
  }
  match_kept(endpoint, *receive, message);
  receive.keep();
}

void end_posted(Endpoint& endpoint, Request& receive, mpnd_status status) noexcept {
  unpost(endpoint, receive);
  if (receive.has(Request::kMulti)) return gather(endpoint, receive, status);
  const Pattern& pattern = receive.pattern;
  describe(receive.event, pattern.peer, {.tag = pattern.tag & ~pattern.ignore});
  complete(endpoint, receive, status);
}

void claim(Endpoint& endpoint, Message& message) noexcept {
  endpoint.unexpected.remove(message);
  message.claimed = true;
}

void refuse(Endpoint& endpoint, Message& message) noexcept {
  dismiss(endpoint, *endpoint.peers[message.peer], message.arrival.origin, MPND_ERR_PEER_LOST);
  drop(endpoint, message);
}

[[gnu::noinline]] void arrive(Endpoint& endpoint, Peer& peer, Posted* receive,
                              const Arrival& arrival, const std::byte* payload) {
  const bool loan = (arrival.origin.flags & Envelope::kLoan) != 0;
  peer.borrowed += loan ? 1 : 0;
  try {
    if (receive != nullptr) {
      match(endpoint, peer, static_cast<Request&>(*receive), arrival, payload);
    } else if (endpoint.closing) {
      dismiss(endpoint, peer, arrival.origin, MPND_ERR_PEER_LOST);
    } else {
      keep(endpoint, peer, arrival, payload);
    }
  } catch (...) {
    peer.borrowed -= loan ? 1 : 0;
    throw;
  }
  peer.traffic.count_received(arrival.length);
}

}  // namespace mpnd
