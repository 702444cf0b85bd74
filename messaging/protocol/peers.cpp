#include "messaging/protocol/peers.hpp"

#include <fmt/format.h>

#include <bit>

#include "messaging/protocol/completion.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/receive.hpp"
#include "messaging/protocol/routes.hpp"
#include "messaging/protocol/transfer.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {
namespace {

const Address& address_of(const Endpoint& endpoint, mpnd_peer id) {
  if (id == MPND_ANY_PEER) raise(MPND_ERR_ARGUMENT, "this call needs one peer, not MPND_ANY_PEER");
  if (id >= endpoint.addresses.size()) {
    raise(MPND_ERR_RANGE, "there is no peer {}; the endpoint has {}", id,
          endpoint.addresses.size());
  }
  if (endpoint.vacant.contains(id)) raise(MPND_ERR_RANGE, "peer {} has been removed", id);
  return endpoint.addresses[id];
}

/// The link is made last: a peer that has been greeted takes the link's end for our death.
template <class MakeLink>
Peer& add_peer(Endpoint& endpoint, mpnd_peer id, MakeLink make_link) {
  // Joining one of these lists must not fail later.
  for (auto* list : {&endpoint.used, &endpoint.throttled, &endpoint.accessed}) {
    list->reserve(std::bit_ceil(endpoint.used.size() + 1));
  }
  auto made = std::make_unique<Peer>(id);
  std::unique_ptr<Link> link = make_link();
  Peer& peer = *(endpoint.peers[id] = std::move(made));
  endpoint.used.push_back(&peer);
  link->context = &peer;
  peer.express = peer.local = dynamic_cast<shm::ShmLink*>(link.get());
  peer.traffic.over_network = peer.local == nullptr;
  peer.traffic.transport = link->traits.transport;
  peer.link = std::move(link);
  ++endpoint.statistics.peers_connected;
  open_window(endpoint, peer);
  return peer;
}

/// What the peer may still be using stays out of use until it has let go.
void leave_to_peer(Endpoint& endpoint, Peer& peer) {
  for (List<Request>* list : {&peer.awaiting, &peer.streaming}) {
    for (Request& request : *list) {
      if (!request.has(Request::kLoan) || request.extras().owned == nullptr) continue;
      peer.link->keep_for_peer({std::exchange(request.extras().owned, nullptr), put_buffer});
    }
  }
  for (const auto& [key, exposure] : endpoint.exposures) {
    if (exposure.granted.contains(peer.id)) peer.link->keep_for_peer(exposure.open);
  }
  for (const auto& memory : peer.revoking) peer.link->keep_for_peer(memory);
}

}  // namespace

mpnd_peer number_of(Endpoint& endpoint, const Address& address) {
  if (const auto found = endpoint.numbers.find(address.identity.name);
      found != endpoint.numbers.end()) {
    return found->second;
  }
  if (!endpoint.vacant.empty()) {
    const mpnd_peer id = *endpoint.vacant.begin();
    endpoint.numbers.emplace(address.identity.name, id);
    endpoint.addresses[id] = address;
    endpoint.vacant.erase(id);
    return id;
  }
  const auto id = static_cast<mpnd_peer>(endpoint.addresses.size());
  endpoint.addresses.reserve(std::bit_ceil(size_t{id} + 1));
  endpoint.peers.reserve(std::bit_ceil(size_t{id} + 1));
  endpoint.numbers.emplace(address.identity.name, id);
  endpoint.addresses.push_back(address);
  endpoint.peers.emplace_back();
  return id;
}

[[gnu::noinline]] Peer& connect(Endpoint& endpoint, mpnd_peer id) {
  const Address& address = address_of(endpoint, id);
  const Route route = route_to(endpoint, address);
  if (route.way == Way::kNone) {
    raise(MPND_ERR_PEER_LOST, "peer {} cannot be reached: {}", id, route.why);
  }
  return add_peer(endpoint, id, [&]() -> std::unique_ptr<Link> {
    if (route.way == Way::kNetwork) return endpoint.network->connect(address);
    return endpoint.shm.connect(address);
  });
}

void raise_lost(const Peer& peer) {
  raise(peer.status, "peer {} is lost: {}", peer.id, peer.reason.c_str());
}

Peer& willing_peer(Endpoint& endpoint, mpnd_peer id) {
  Peer& peer = live_peer(endpoint, id);
  if (peer.pressure == Pressure::kFull) {
    raise(MPND_ERR_RETRY, "peer {} holds as many unexpected messages as MPND_UNEXPECTED_MAX allows",
          id);
  }
  return peer;
}

void Endpoint::adopt(const Address& peer_address, std::unique_ptr<Link> link) {
  const mpnd_peer id = number_of(*this, peer_address);
  if (!peers[id]) add_peer(*this, id, [&] { return std::move(link); });
}

void Endpoint::lose(Link& link, mpnd_status status, const std::string& reason) {
  Peer& peer = *static_cast<Peer*>(link.context);
  lose_peer(*this, peer, status, reason);
  ++statistics.peers_lost;
  log(LogLevel::kInfo, "peer {} is lost: {}", peer.id, reason.c_str());
}

void lose_peer(Endpoint& endpoint, Peer& peer, mpnd_status status, const std::string& reason) {
  // All that can fail comes first, and can be done again.
  peer.reason = reason;
  const std::vector<Posted*> posted = endpoint.posted.all();
  leave_to_peer(endpoint, peer);

  peer.link->halt();
  complete_departed(endpoint, peer);
  peer.status = status;
  ++endpoint.lost_peers;
  endpoint.windows -= peer.its_window;
  peer.express = peer.local = nullptr;
  ++peer.borrowed;  // Keeps the link until the end.
  for (Request& request : peer.receiving) {
    // Winning the ticket keeps a peer that still lives from writing after the completion.
    if (request.extras().ticket != 0) peer.link->claim(request.extras().ticket, true);
    end_transfer(endpoint, peer, request, status);
  }
  for (List<Request>* list : {&peer.leaving, &peer.awaiting, &peer.streaming, &peer.backlog}) {
    for (Request& request : *list) end_awaited(endpoint, peer, request, status);
  }
  for (Posted* receive : posted) {
    if (receive->pattern.peer == peer.id)
      end_posted(endpoint, static_cast<Request&>(*receive), status);
  }
  for (auto& [key, exposure] : endpoint.exposures) exposure.granted.erase(peer.id);
  peer.revoking.clear();
  peer.mapped.clear();
  peer.reaches.clear();
  peer.recent = {};
  peer.answers = std::vector<std::byte>();
  peer.answers_sent = 0;
  if (--peer.borrowed == 0) peer.link.reset();
}

void remove_peer(Endpoint& endpoint, mpnd_peer id) {
  const uint64_t name = address_of(endpoint, id).identity.name;
  Peer* peer = used_peer(endpoint, id);
  if (peer != nullptr) {
    if (!peer->lost()) raise(MPND_ERR_BUSY, "peer {} is connected", id);
    if (peer->probes != 0) raise(MPND_ERR_BUSY, "another thread is still probing peer {}", id);
    return_loans(endpoint);
    if (peer->unexpected != 0 || peer->borrowed != 0) {
      raise(MPND_ERR_BUSY, "receive the messages of peer {} and release its buffers first", id);
    }
  }
  endpoint.vacant.insert(id);
  endpoint.numbers.erase(name);
  if (peer == nullptr) return;
  for (auto* list : {&endpoint.used, &endpoint.throttled, &endpoint.accessed}) {
    std::erase(*list, peer);
  }
  if (peer->busy) peer->unlink();
  endpoint.statistics.add(peer->traffic);
  --endpoint.lost_peers;
  endpoint.peers[id].reset();
}

void check_silence(Endpoint& endpoint, uint64_t elapsed) noexcept {
  const uint64_t timeout = endpoint.settings.peer_timeout_ns;
  for (Peer* peer : endpoint.used) {
    if (peer->lost()) continue;
    // Time that we spent away is not the peer's fault.
    peer->silence += std::min(elapsed, timeout / 4);
    if (!peer->pinged && peer->silence >= timeout / 4) {
      peer->pinged = true;
      peer->silence = 0;
      answer(endpoint, *peer, Ping{});
    } else if (peer->pinged && peer->silence > timeout) {
      peer->link->abort(MPND_ERR_PEER_LOST, "it did not answer within MPND_PEER_TIMEOUT");
    }
  }
}

mpnd_peer_info describe_peer(Endpoint& endpoint, mpnd_peer id) {
  const Address& address = address_of(endpoint, id);
  const Route route = route_to(endpoint, address);
  const Peer* peer = used_peer(endpoint, id);
  mpnd_peer_info info{
      .size = sizeof info, .address = address.bytes(), .transport = route.transport};
  const bool lost = peer != nullptr && peer->lost();
  info.status = lost ? peer->status : route.way == Way::kNone ? MPND_ERR_PEER_LOST : MPND_OK;
  fmt::format_to_n(info.detail, sizeof info.detail - 1, "{}", lost ? peer->reason : route.why);
  return info;
}

void on_frame(Endpoint& endpoint, Peer& peer, const Ping&, Bytes) {
  answer(endpoint, peer, Pong{});
}

void on_frame(Endpoint&, Peer& peer, const Pong&, Bytes) {
  peer.pinged = false;
  peer.silence = 0;
}

}  // namespace mpnd
