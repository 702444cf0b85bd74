#include "messaging/protocol/reach.hpp"

#include "messaging/protocol/launch.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/transfer.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {
namespace {

bool move_bytes(Link& link, Request& request, const Grant& grant) noexcept {
  const mpnd_event& event = request.event;
  const Place place{grant.place.address + event.data, grant.place.key};
  const std::span bytes(static_cast<std::byte*>(event.buffer), event.capacity);
  return event.operation == MPND_OP_PUT ? link.write(bytes, place, request.handle)
                                        : link.read(place, bytes, nullptr, request.handle);
}

/// Puts and gets have no order among themselves, and it has paid its credit.
void send_instead(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  const mpnd_event& event = request.event;
  request.traits &= ~Request::kReaching;
  request.state = Request::State::kAwaiting;
  event.operation == MPND_OP_PUT
      ? answer(endpoint, peer, offer_of(*peer.link, request))
      : answer(endpoint, peer, Get{request.handle, event.tag, event.data, event.capacity});
}

}  // namespace

void add_reach(Peer& peer, const Grant& grant) noexcept {
  std::unique_ptr<std::byte, decltype(&put_buffer)> open(get_buffer(sizeof(uint32_t)), put_buffer);
  if (open) guarded([&] { peer.reaches.try_emplace(grant.key, Reach{grant, std::move(open)}); });
}

bool start_reach(Peer& peer, Request& request) noexcept {
  const mpnd_event& event = request.event;
  const auto found = peer.reaches.find(event.tag);
  if (found == peer.reaches.end()) return false;
  Reach& reach = found->second;
  const uint64_t right = event.operation == MPND_OP_PUT ? MPND_REMOTE_WRITE : MPND_REMOTE_READ;
  if (reach.revoked || (reach.grant.rights & right) == 0 ||
      !within(event.data, event.capacity, reach.grant.length) ||
      !peer.link->read(reach.grant.open, {reach.open.get(), sizeof(uint32_t)}, nullptr,
                       request.handle)) {
    return false;
  }
  ++reach.uses;
  request.traits |= Request::kReaching;
  return true;
}

void go_on_reaching(Endpoint& endpoint, Peer& peer, Request& request, bool succeeded) noexcept {
  Reach& reach = peer.reaches.find(request.event.tag)->second;
  const bool moved =
      std::exchange(request.state, Request::State::kMoving) == Request::State::kMoving;
  if (succeeded && !moved && load<uint32_t>(reach.open.get()) != 0 &&
      move_bytes(*peer.link, request, reach.grant)) {
    return;
  }
  --reach.uses;
  if (succeeded && moved) {
    peer.credit += cost_of(request.event.operation == MPND_OP_GET ? kLongestFetched : 0);
    end_awaited(endpoint, peer, request, MPND_OK);
  } else {
    send_instead(endpoint, peer, request);
  }
  give_up_revoked(endpoint, peer);
  pump(endpoint, peer);
}

void give_up_revoked(Endpoint& endpoint, Peer& peer) noexcept {
  // In the order asked, which is how the peer tells them apart.
  for (; !peer.revoked.empty(); peer.revoked.pop_front()) {
    const auto found = peer.reaches.find(peer.revoked.front());
    if (found != peer.reaches.end() && found->second.revoked) {
      if (found->second.uses > 0) return;
      peer.reaches.erase(found);
    }
    answer(endpoint, peer, Revoked{peer.revoked.front()});
  }
}

}  // namespace mpnd
