#include "messaging/protocol/transfer.hpp"

#include "messaging/core/clock.hpp"
#include "messaging/protocol/active.hpp"
#include "messaging/protocol/completion.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/reach.hpp"

namespace mpnd {
namespace {

using State = Request::State;

/// Below this, a second copier costs more than it saves.
constexpr size_t kHalvedFrom = 64 << 10;
/// A shorter offer is of a message that its receiver had no room for.
constexpr size_t kSenderCopiesFrom = 8 << 10;

/// Where the sender may write, if anywhere. A peer that can be given up on while it lives may not.
Place writable_place(const Endpoint& endpoint, const Peer& peer, Request& request) noexcept {
  const size_t size = request.extras().end;
  if (size < kSenderCopiesFrom || request.has(Request::kScattered) || peer.lost() ||
      endpoint.settings.peer_timeout_ns != 0) {
    return {};
  }
  const Place place = peer.link->describe(bytes_at(request.event.buffer, size));
  return peer.link->mappable(place) ? place : Place{};
}

void accept(Endpoint& endpoint, Peer& peer, Request& request, Place place) noexcept {
  Request::Extras& extras = request.extras();
  extras.ticket = place.key != 0 ? ++peer.tickets : 0;
  answer(endpoint, peer,
         Accept{extras.origin.handle, request.handle, extras.offset, extras.end, place,
                extras.ticket});
}

void copy_mapped(Endpoint& endpoint, Request& request, const std::byte* source, size_t begin,
                 size_t end) noexcept {
  request.write(begin, {source + begin, end - begin});
  endpoint.statistics.bytes_copied_direct += end - begin;
}

/// Copies what is left without the sender's help, if it can.
bool pull(Endpoint& endpoint, Link& link, Request& request) noexcept {
  const Request::Extras& extras = request.extras();
  if (const std::byte* source = link.map(extras.origin.place, extras.end)) {
    copy_mapped(endpoint, request, source, extras.offset, extras.end);
    return true;
  }
  bool fetched = true;
  request.for_each_part(extras.offset, extras.end - extras.offset,
                        [&](std::span<std::byte> part, size_t at) {
                          fetched = fetched && link.fetch(extras.origin.place, at, part);
                        });
  if (fetched) endpoint.statistics.bytes_fetched += extras.end - extras.offset;
  return fetched;
}

/// Returns whether the transfer has ended.
bool take_over(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  Request::Extras& extras = request.extras();
  if (extras.ticket != 0 && !peer.link->claim(extras.ticket, true)) return false;
  if (pull(endpoint, *peer.link, request)) {
    end_transfer(endpoint, peer, request, MPND_OK);
    return true;
  }
  if (extras.ticket != 0) accept(endpoint, peer, request, {});
  return false;
}

/// Null if we have taken the transfer over and ended it.
Request* receiving(Endpoint& endpoint, Peer& peer, uint64_t handle) noexcept {
  Request* request = endpoint.requests.find(handle);
  peer.quiet_since = 0;
  return request != nullptr && request->state == State::kReceiving && request->event.peer == peer.id
             ? request
             : nullptr;
}

}  // namespace

void start_transfer(Endpoint& endpoint, Peer& peer, Request& request,
                    const Origin& origin) noexcept {
  Request::Extras& extras = request.extras();
  extras.origin = origin;
  extras.offset = 0;
  extras.end = std::min<size_t>(request.event.length, request.event.capacity);
  if (peer.receiving.empty()) peer.quiet_since = 0;
  request.state = State::kReceiving;
  peer.receiving.push_back(request);

  const bool reachable = !peer.lost() || (origin.flags & Envelope::kLoan) != 0;
  const std::byte* source = reachable ? peer.link->map(origin.place, extras.end) : nullptr;
  if (source == nullptr && peer.lost()) return end_transfer(endpoint, peer, request, peer.status);
  const Place place = writable_place(endpoint, peer, request);
  // A lender may have gone by the time that it is asked.
  const bool may_ask = place.key != 0 && (origin.flags & Envelope::kLoan) == 0;
  if (source != nullptr && may_ask && !peer.pulls.should_pull(extras.end)) source = nullptr;
  const auto pull_until = [&](size_t end) {
    const auto copy = [&] { copy_mapped(endpoint, request, source, 0, end); };
    may_ask ? peer.pulls.pull(end, copy) : copy();
  };
  if (extras.end == 0 || (source != nullptr && (place.key == 0 || extras.end < kHalvedFrom))) {
    pull_until(extras.end);
    return end_transfer(endpoint, peer, request, MPND_OK);
  }
  if (peer.local == nullptr && !request.has(Request::kScattered) &&
      peer.link->read(origin.place, {static_cast<std::byte*>(request.event.buffer), extras.end},
                      request.region(), request.handle)) {
    request.state = State::kMoving;
    return;
  }
  if (source != nullptr) extras.offset = extras.end / 2 / kCacheLine * kCacheLine;
  accept(endpoint, peer, request, place);
  if (source != nullptr) {
    pull_until(extras.offset);
    if (take_over(endpoint, peer, request)) return;
  }
  mark_busy(endpoint, peer);
}

void end_transfer(Endpoint& endpoint, Peer& peer, Request& request, mpnd_status status) noexcept {
  const Request::Extras& extras = request.extras();
  mpnd_event& event = request.event;
  request.unlink();
  if (status == MPND_OK && (extras.origin.flags & Envelope::kLoan) == 0 && !peer.link->intact()) {
    status = MPND_ERR_PEER_LOST;
  }
  if (status == MPND_OK && event.operation == MPND_OP_ACTIVE) {
    status = run_handler(endpoint, peer, extras.handler, event.tag,
                         bytes_at(event.buffer, event.length), true);
  }
  dismiss(endpoint, peer, extras.origin, status);
  if (status != MPND_OK && request.has(Request::kTake)) {
    endpoint.taken.release(std::exchange(event.buffer, nullptr));
  }
  const bool truncated = status == MPND_OK && event.length > event.capacity;
  complete(endpoint, request, truncated ? MPND_ERR_TRUNCATED : status);
}

void Endpoint::moved(Link& link, uint64_t request, bool succeeded) noexcept {
  Peer& peer = *static_cast<Peer*>(link.context);
  Request& moving = *requests.find(request);
  if (moving.has(Request::kReaching)) return go_on_reaching(*this, peer, moving, succeeded);
  moving.state = State::kReceiving;
  // If the peer lives, it can still send the bytes in pieces.
  succeeded ? end_transfer(*this, peer, moving, MPND_OK) : accept(*this, peer, moving, {});
}

[[gnu::noinline]] void dismiss(Endpoint& endpoint, Peer& peer, const Origin& origin,
                               mpnd_status status) noexcept {
  if (origin.handle != 0) answer(endpoint, peer, Done{origin.handle, status});
  if ((origin.flags & Envelope::kLoan) != 0 && --peer.borrowed == 0 && peer.lost()) {
    peer.link.reset();
  }
}

int stream(Endpoint& endpoint, Peer& peer) noexcept {
  // A bound, so that answers and other peers get their turn however fast the receiver is.
  constexpr int kMostPieces = 16;
  int pieces = 0;
  for (; pieces < kMostPieces && !peer.streaming.empty(); ++pieces) {
    Request& request = peer.streaming.front();
    Request::Extras& extras = request.extras();
    const std::span frame = peer.link->reserve(sizeof(Piece) + extras.end - extras.offset);
    if (frame.data() == nullptr) break;
    const size_t size = frame.size() - sizeof(Piece);
    request.read(extras.offset,
                 {store(frame.data(), Piece{extras.origin.handle, extras.offset}), size});
    peer.link->commit(Piece::kKind, frame.size());
    endpoint.statistics.bytes_streamed += size;
    extras.offset += size;
    if (extras.offset < extras.end) continue;
    request.unlink();
    request.state = State::kAwaiting;
    peer.awaiting.push_back(request);
  }
  return pieces;
}

int rescue(Endpoint& endpoint, Peer& peer, uint64_t patience) noexcept {
  if (peer.local == nullptr) return 0;
  const uint64_t time = now();
  if (peer.quiet_since == 0) peer.quiet_since = time;
  // One at a time: the sender may be back before the next.
  if (time - peer.quiet_since < patience || !take_over(endpoint, peer, peer.receiving.front())) {
    return 0;
  }
  peer.pulls.stop_relying_on_sender();
  return 1;
}

Request& awaited(Endpoint& endpoint, const Peer& peer, uint64_t handle) {
  Request* request = endpoint.requests.find(handle);
  if (request == nullptr ||
      (request->state != State::kAwaiting && request->state != State::kStreaming) ||
      request->event.peer != peer.id) {
    raise(MPND_ERR_PROTOCOL, "it answered an operation that was not waiting for it");
  }
  return *request;
}

void end_awaited(Endpoint& endpoint, Peer& peer, Request& request, mpnd_status status) noexcept {
  request.unlink();
  if (request.event.operation == MPND_OP_ACTIVE) {
    if (status == MPND_OK) peer.handlers.set(request.extras().handler);
    if (peer.long_active == &request) peer.long_active = nullptr;
  }
  complete(endpoint, request, status);
}

void on_frame(Endpoint& endpoint, Peer& peer, const Accept& accept, Bytes) {
  Request& request = awaited(endpoint, peer, accept.handle);
  if (request.state != State::kAwaiting || !request.has(Request::kOffered) ||
      accept.begin >= accept.end || accept.end > request.event.capacity) {
    raise(MPND_ERR_PROTOCOL, "it asked for bytes that we had not offered");
  }
  if (accept.ticket != 0) {
    if (!peer.link->claim(accept.ticket, false)) return;
    if (std::byte* destination = peer.link->map(accept.place, accept.end)) {
      request.read(accept.begin, {destination + accept.begin, accept.end - accept.begin});
      endpoint.statistics.bytes_copied_direct += accept.end - accept.begin;
      return answer(endpoint, peer, Wrote{accept.receiver});
    }
  }
  Request::Extras& extras = request.extras();
  extras.origin.handle = accept.receiver;
  extras.offset = accept.begin;
  extras.end = accept.end;
  request.unlink();
  request.state = State::kStreaming;
  peer.streaming.push_back(request);
  pump(endpoint, peer);
}

void on_frame(Endpoint& endpoint, Peer& peer, const Piece& piece, Bytes payload) {
  Request* request = receiving(endpoint, peer, piece.receiver);
  if (request == nullptr) return;
  Request::Extras& extras = request->extras();
  if (piece.offset != extras.offset || payload.size() > extras.end - extras.offset) {
    raise(MPND_ERR_PROTOCOL, "it sent bytes that we had not asked for");
  }
  request->write(extras.offset, payload);
  extras.offset += payload.size();
  extras.ticket = 0;
  if (extras.offset == extras.end) end_transfer(endpoint, peer, *request, MPND_OK);
}

void on_frame(Endpoint& endpoint, Peer& peer, const Wrote& wrote, Bytes) {
  Request* request = receiving(endpoint, peer, wrote.receiver);
  if (request == nullptr || request->extras().ticket == 0) {
    raise(MPND_ERR_PROTOCOL, "it claims to have written where it was not asked to");
  }
  end_transfer(endpoint, peer, *request, MPND_OK);
}

void on_frame(Endpoint& endpoint, Peer& peer, const Done& done, Bytes fetched) {
  Request& request = awaited(endpoint, peer, done.handle);
  if (done.status == MPND_PENDING && request.has(Request::kLoan)) {
    return leave_parent(endpoint, request, MPND_OK);
  }
  const bool fetches = done.status == MPND_OK && request.has(Request::kOneSided) &&
                       request.event.operation != MPND_OP_PUT;
  if (done.status > MPND_OK || done.status < MPND_ERR_TIMEOUT ||
      fetched.size() != (fetches ? request.event.capacity : 0)) {
    raise(MPND_ERR_PROTOCOL, "its answer does not fit the operation");
  }
  if (fetches) request.write(0, fetched);
  end_awaited(endpoint, peer, request, static_cast<mpnd_status>(done.status));
  if (peer.express == nullptr) pump(endpoint, peer);
}

}  // namespace mpnd
