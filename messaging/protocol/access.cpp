#include "messaging/protocol/access.hpp"

#include "messaging/protocol/atomics.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/reach.hpp"
#include "messaging/protocol/transfer.hpp"

namespace mpnd {
namespace {

void fence_peer(Endpoint& endpoint, Peer& peer) {
  if (peer.unflushed == 0) return;
  submit(endpoint, peer, new_inner_request(endpoint, kFence, peer.id, nullptr, 0));
}

void flush_peer(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  request.flags &= ~MPND_MORE;
  if (peer.unflushed > 0) return submit(endpoint, peer, request);
  complete(endpoint, request, std::exchange(peer.unreported, MPND_OK));
}

bool is_flushed(const Peer& peer) noexcept {
  return peer.unflushed == 0 && peer.unreported == MPND_OK;
}

void forget_flushed_peers(Endpoint& endpoint) noexcept {
  std::erase_if(endpoint.accessed, [](Peer* peer) {
    peer->accessed = !is_flushed(*peer);
    return !peer->accessed;
  });
}

}  // namespace

void submit_access(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  request.traits |= Request::kOneSided;
  ++peer.unflushed;
  if (!std::exchange(peer.accessed, true)) endpoint.accessed.push_back(&peer);
  submit(endpoint, peer, request);
}

void attach_update(Request& request, const mpnd_update& update, size_t size) {
  const Bytes operand = bytes_at(update.operand, needs_operand(update.op) ? size : 0);
  const Bytes compare = bytes_at(update.compare, needs_compare(update.op) ? size : 0);
  Request::Extras& extras = request.extras();
  extras.owned_size = sizeof(Update) + operand.size() + compare.size();
  extras.owned = required_buffer(extras.owned_size);
  std::byte* operands = store(
      extras.owned, Update{request.handle, request.event.tag, request.event.data,
                           static_cast<uint32_t>(update.count), update.result != nullptr,
                           static_cast<uint8_t>(update.op), static_cast<uint8_t>(update.type)});
  copy_bytes(operands, operand);
  copy_bytes(operands + operand.size(), compare);
}

void fence(Endpoint& endpoint, mpnd_peer id) {
  release_fence();  // For accesses that were made directly.
  if (id != MPND_ANY_PEER) return fence_peer(endpoint, live_peer(endpoint, id));
  forget_flushed_peers(endpoint);
  for (Peer* peer : endpoint.accessed) fence_peer(endpoint, *peer);
}

bool flushed(Endpoint& endpoint, mpnd_peer id) {
  full_fence();
  if (id != MPND_ANY_PEER) return is_flushed(live_peer(endpoint, id));
  forget_flushed_peers(endpoint);
  return endpoint.accessed.empty();
}

void flush(Endpoint& endpoint, Draft request) {
  if (request->event.peer != MPND_ANY_PEER) {
    Peer& peer = live_peer(endpoint, request->event.peer);
    return flush_peer(endpoint, peer, request.keep());
  }
  Request& all = request.keep();
  gather(endpoint, all, guarded([&] {
           for (Peer* peer : endpoint.accessed) {
             Request& one = new_inner_request(endpoint, MPND_OP_FLUSH, peer->id, nullptr, 0);
             add_child(all, one);
             flush_peer(endpoint, *peer, one);
           }
         }));
}

void arrive_gotten(Endpoint& endpoint, Peer& peer, const Offer& offer) {
  Request& get = awaited(endpoint, peer, offer.tag);
  if (!get.has(Request::kOneSided) || get.event.operation != MPND_OP_GET ||
      get.event.capacity != offer.length) {
    raise(MPND_ERR_PROTOCOL, "it offered bytes that we had not asked for");
  }
  get.unlink();
  start_transfer(endpoint, peer, get, {offer.handle, offer.place});
}

void on_frame(Endpoint&, Peer& peer, const Grant& grant, Bytes) {
  if (peer.local == nullptr) return add_reach(peer, grant);
  std::byte* base = peer.link->map(grant.place, grant.length);
  const std::byte* open = peer.link->map(grant.open, kCacheLine);
  if (base == nullptr || open == nullptr || grant.open.address % kCacheLine != 0) return;
  peer.mapped[grant.key] = {grant.key,
                            {base, grant.length},
                            grant.rights,
                            reinterpret_cast<const Atomic<uint32_t>*>(open)};
}

void on_frame(Endpoint& endpoint, Peer& peer, const Revoke& revoke, Bytes) {
  peer.revoked.push_back(revoke.key);
  if (const auto found = peer.reaches.find(revoke.key); found != peer.reaches.end()) {
    found->second.revoked = true;
  }
  peer.mapped.erase(revoke.key);
  peer.recent = {};
  give_up_revoked(endpoint, peer);
}

}  // namespace mpnd
