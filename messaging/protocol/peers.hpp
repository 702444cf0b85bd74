// Peers: numbered when met, connected on first use, and lost for good.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

mpnd_peer number_of(Endpoint& endpoint, const Address& address);

/// Null unless the peer has been used.
[[gnu::always_inline]] inline Peer* used_peer(const Endpoint& endpoint, mpnd_peer id) noexcept {
  if (id >= endpoint.peers.size()) [[unlikely]] {
    return nullptr;
  }
  return endpoint.peers[id].get();
}

Peer& connect(Endpoint& endpoint, mpnd_peer id);
[[noreturn]] void raise_lost(const Peer& peer);

/// Connects if need be. Raises if there is no such peer.
inline Peer& peer_at(Endpoint& endpoint, mpnd_peer id) {
  Peer* peer = used_peer(endpoint, id);
  return peer != nullptr ? *peer : connect(endpoint, id);
}

/// Also raises if the peer is lost.
inline Peer& live_peer(Endpoint& endpoint, mpnd_peer id) {
  Peer& peer = peer_at(endpoint, id);
  if (peer.lost()) raise_lost(peer);
  return peer;
}

/// Also raises if the peer has told senders to wait.
Peer& willing_peer(Endpoint& endpoint, mpnd_peer id);

/// Fails all that waits for the peer. What it has sent can still be received.
void lose_peer(Endpoint& endpoint, Peer& peer, mpnd_status status, const std::string& reason);

/// Keeps a peer from being removed while a wait lets other threads use the endpoint.
class Probed {
 public:
  explicit Probed(Peer* peer) noexcept : peer_(peer) {
    if (peer_ != nullptr) ++peer_->probes;
  }
  Probed(const Probed&) = delete;
  ~Probed() {
    if (peer_ != nullptr) --peer_->probes;
  }

 private:
  Peer* peer_;
};

/// Frees its number. Raises unless it is lost or unused, and nothing of its is held.
void remove_peer(Endpoint& endpoint, mpnd_peer id);

/// Pings the peers, and gives up on those that have been silent for MPND_PEER_TIMEOUT.
void check_silence(Endpoint& endpoint, uint64_t elapsed) noexcept;

mpnd_peer_info describe_peer(Endpoint& endpoint, mpnd_peer id);

void on_frame(Endpoint& endpoint, Peer& peer, const Ping& ping, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Pong& pong, Bytes);

}  // namespace mpnd
