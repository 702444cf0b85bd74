#include "messaging/protocol/launch.hpp"

#include "messaging/protocol/completion.hpp"
#include "messaging/protocol/credit.hpp"
#include "messaging/protocol/reach.hpp"
#include "runtime/buffers/arena.hpp"

namespace mpnd {
namespace {

/// From this size, one copy out of a pooled buffer beats two through the ring.
constexpr size_t kMappedFrom = 8 << 10;
/// Longer messages gain nothing by sharing a frame.
constexpr size_t kLongestBatched = 256;

constexpr unsigned kAnswered = MPND_SYNCHRONOUS | MPND_DELIVERED;

Envelope envelope_of(Request& request) noexcept {
  const mpnd_event& event = request.event;
  Envelope envelope{request.handle, event.tag, event.data, 0, event.operation, 0};
  if (event.operation == MPND_OP_ACTIVE) envelope.handler = request.extras().handler;
  if ((event.flags & MPND_EVENT_DATA) != 0) envelope.flags |= Envelope::kHasData;
  const bool loan = request.has(Request::kLoan);
  if (loan) envelope.flags |= Envelope::kLoan;
  // Like any offer, a loan counts as delivered only once it is matched.
  if ((request.flags & (loan ? kAnswered : unsigned{MPND_SYNCHRONOUS})) != 0) {
    envelope.flags |= Envelope::kSynchronous;
  }
  return envelope;
}

bool wants_answer(const Peer& peer, Request& request) noexcept {
  const uint8_t operation = request.event.operation;
  return (request.flags & kAnswered) != 0 || operation == MPND_OP_PUT ||
         (operation == MPND_OP_ACTIVE && !peer.handlers[request.extras().handler]);
}

bool keeps_payload(const Peer& peer, const Request& request) noexcept {
  const size_t length = request.event.capacity;
  if (length > peer.link->traits.eager_max || !affordable(peer.window, length) ||
      request.has(Request::kLoan)) {
    return true;
  }
  if (request.event.operation != MPND_OP_SEND) return false;
  return peer.pressure != Pressure::kNone ||
         (length >= kMappedFrom && peer.local != nullptr && !request.has(Request::kScattered) &&
          Arena::offset_of(request.event.buffer, length));
}

bool is_eager(const Request& request) noexcept {
  return request.event.operation == MPND_OP_SEND && (request.flags & kAnswered) == 0;
}

size_t eager_size(const Request& request) noexcept {
  const mpnd_event& event = request.event;
  return with_eager_header(event.tag, data_of(event),
                           [&](auto header) { return sizeof header + event.capacity; });
}

FrameKind write_eager(std::byte* frame, Request& request, bool with_payload = true) noexcept {
  const mpnd_event& event = request.event;
  return with_eager_header(event.tag, data_of(event), [&](auto header) {
    std::byte* payload = store(frame, header);
    if (with_payload) request.read(0, {payload, event.capacity});
    return header.kKind;
  });
}

/// Accounts for the first of the backlog, whose frame had `payload` bytes.
void leave(Endpoint& endpoint, Peer& peer, size_t payload, bool answered) noexcept {
  Request& request = peer.backlog.front();
  request.unlink();
  peer.credit -= cost_of(payload);
  if (request.has(Request::kOneSided)) {
    request.traits |= Request::kLaunched;
    ++peer.in_flight;
  } else {
    peer.traffic.count_sent(request.event.capacity);
  }
  if (!answered && peer.local != nullptr) return complete(endpoint, request, MPND_OK);
  if (!answered) {
    request.state = Request::State::kLeaving;
    request.extras().ticket = peer.link->committed;
    return peer.leaving.push_back(request);
  }
  request.state = Request::State::kAwaiting;
  peer.awaiting.push_back(request);
  if (request.has(Request::kLoan) && (request.flags & kAnswered) == 0) {
    leave_parent(endpoint, request, MPND_OK);
  }
}

/// False if fewer than two sends can share a frame, or there is no room for it.
[[gnu::flatten]] bool launch_batch(Endpoint& endpoint, Peer& peer) noexcept {
  size_t count = 0;
  size_t size = 0;
  uint64_t cost = 0;
  for (const Request& request : peer.backlog) {
    if (!is_eager(request) || request.event.capacity > kLongestBatched ||
        keeps_payload(peer, request)) {
      break;
    }
    const size_t space = Packed::space_for(eager_size(request));
    cost += cost_of(request.event.capacity);
    if (size + space > peer.link->traits.batch_max || cost > peer.credit) break;
    size += space;
    ++count;
  }
  const std::span frame = count > 1 ? peer.link->reserve(size) : std::span<std::byte>();
  if (frame.data() == nullptr) return false;
  size_t used = 0;
  for (; count > 0; --count) {
    Request& request = peer.backlog.front();
    const auto packed_size = static_cast<uint32_t>(eager_size(request));
    if (used + Packed::space_for(packed_size) > frame.size()) break;
    store(&frame[used], Packed{write_eager(&frame[used] + sizeof(Packed), request), packed_size});
    used += Packed::space_for(packed_size);
    leave(endpoint, peer, request.event.capacity, false);
  }
  peer.link->commit(kBatchFrame, used);
  ++endpoint.statistics.batches_sent;
  return true;
}

bool launch_message(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  Link& link = *peer.link;
  const size_t length = request.event.capacity;
  // A receiver holds so short a payload for free, and fetching it would take a round trip.
  const bool waits = peer.pressure != Pressure::kNone && peer.local == nullptr &&
                     request.event.operation == MPND_OP_SEND && length <= Message::kSmall;
  const bool keeps = !waits && keeps_payload(peer, request);
  const bool eager = !waits && is_eager(request);
  const size_t size = keeps ? sizeof(Offer) : eager ? eager_size(request) : sizeof(Parcel) + length;
  if (peer.credit < cost_of(keeps ? 0 : length)) return false;
  const std::span frame = link.reserve(size);
  if (frame.data() == nullptr) return false;

  if (waits) request.flags |= MPND_SYNCHRONOUS;
  if (keeps || frame.size() < size) {
    store(frame.data(), offer_of(link, request));
    link.commit(Offer::kKind, sizeof(Offer));
    ++endpoint.statistics.offers_sent;
    if (!request.has(Request::kOneSided)) endpoint.statistics.bytes_offered += length;
    if (request.event.operation == MPND_OP_ACTIVE) peer.long_active = &request;
    leave(endpoint, peer, 0, true);
  } else if (eager && length >= link.traits.append_from && !request.has(Request::kScattered)) {
    link.append(bytes_at(request.event.buffer, length));
    link.commit(write_eager(frame.data(), request, false), size);
    leave(endpoint, peer, length, false);
  } else if (eager) {
    link.commit(write_eager(frame.data(), request), size);
    leave(endpoint, peer, length, false);
  } else {
    Parcel parcel{envelope_of(request)};
    if (!wants_answer(peer, request)) parcel.handle = 0;
    request.read(0, {store(frame.data(), parcel), length});
    link.commit(Parcel::kKind, size);
    leave(endpoint, peer, length, parcel.handle != 0);
  }
  return true;
}

/// The bytes that its answer brings are charged for, so that answers cannot pile up.
bool launch_question(Endpoint& endpoint, Peer& peer, FrameKind kind, Bytes question) noexcept {
  const size_t fetched = std::min(peer.backlog.front().event.capacity, kLongestFetched);
  if (peer.credit < cost_of(fetched)) return false;
  const std::span frame = peer.link->reserve(question.size());
  if (frame.data() == nullptr) return false;
  copy_bytes(frame.data(), question);
  peer.link->commit(kind, question.size());
  leave(endpoint, peer, fetched, true);
  return true;
}

/// It pays as if it went by message, which it may yet have to.
bool launch_reach(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  const uint8_t operation = request.event.operation;
  const size_t fetched = operation == MPND_OP_GET ? kLongestFetched : 0;
  if ((operation != MPND_OP_PUT && operation != MPND_OP_GET) ||
      request.event.capacity <= peer.link->traits.eager_max || peer.credit < cost_of(fetched) ||
      !start_reach(peer, request)) {
    return false;
  }
  leave(endpoint, peer, fetched, true);
  request.state = Request::State::kChecking;
  return true;
}

}  // namespace

int complete_departed(Endpoint& endpoint, Peer& peer) noexcept {
  int sends = 0;
  for (Request& request : peer.leaving) {
    if (request.extras().ticket > peer.link->departed) break;
    request.unlink();
    complete(endpoint, request, MPND_OK);
    ++sends;
  }
  return sends;
}

Offer offer_of(Link& link, Request& request) noexcept {
  request.traits |= Request::kOffered;
  std::unique_ptr<Pin> pin;
  const Place place = request.has(Request::kScattered)
                          ? Place{}
                          : link.offer(bytes_at(request.event.buffer, request.event.capacity),
                                       request.region(), pin);
  if (pin) request.extras().pin = pin.release();
  return {envelope_of(request), request.event.capacity, place};
}

bool launch(Endpoint& endpoint, Peer& peer) noexcept {
  Request& request = peer.backlog.front();
  if (!peer.reaches.empty() && launch_reach(endpoint, peer, request)) return true;
  switch (request.event.operation) {
    case MPND_OP_GET: {
      const Get get{request.handle, request.event.tag, request.event.data, request.event.capacity};
      return launch_question(endpoint, peer, Get::kKind, bytes_at(&get, sizeof get));
    }
    case MPND_OP_ATOMIC:
      return launch_question(endpoint, peer, Update::kKind,
                             {request.extras().owned, request.extras().owned_size});
    case MPND_OP_FLUSH:
    case kFence:
      if (peer.in_flight > 0) return false;
      request.unlink();
      complete(
          endpoint, request,
          request.event.operation == kFence ? MPND_OK : std::exchange(peer.unreported, MPND_OK));
      return true;
    default:
      return (!request.is_only() && launch_batch(endpoint, peer)) ||
             launch_message(endpoint, peer, request);
  }
}

}  // namespace mpnd
