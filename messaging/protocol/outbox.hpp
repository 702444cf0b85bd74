// All that leaves for a peer: answers first, then operations in the order of their calls, then the
// pieces of large messages.
#pragma once

#include <millpond/tagged.h>

#include "messaging/core/endpoint.hpp"
#include "messaging/protocol/credit.hpp"

namespace mpnd {

/// Writes a frame straight to a local peer's ring, if that has room. Calls `account` first if so.
template <class Header, class Account>
[[gnu::always_inline]] inline bool write_express(shm::ShmLink& link, const Header& header,
                                                 Bytes payload, shm::Follow follow,
                                                 Account account) noexcept {
  const size_t size = sizeof header + payload.size();
  std::byte* frame = link.reserve_in_ring(size);
  if (frame == nullptr) [[unlikely]] {
    return false;
  }
  account();
  copy_bytes(store(frame, header), payload);
  link.commit_in_ring(Header::kKind, size, follow);
  return true;
}

/// Sends an ordered frame that way, if it can go at once.
template <class Header>
[[gnu::always_inline]] inline bool send_express(Peer& peer, const Header& header,
                                                Bytes payload) noexcept {
  if (peer.express == nullptr || payload.size() > MPND_INJECT_MAX ||
      peer.credit < cost_of(payload.size())) [[unlikely]] {
    return false;
  }
  return write_express(*peer.express, header, payload, shm::Follow::kClosely,
                       [&]() __attribute__((always_inline)) {
                         peer.credit -= cost_of(payload.size());
                         peer.traffic.count_sent(payload.size());
                       });
}

/// The same on any link, for a payload of at most MPND_INJECT_MAX bytes.
bool send_now(Endpoint& endpoint, Peer& peer, FrameKind kind, Bytes header, Bytes payload) noexcept;

/// Puts a new request last in the peer's backlog, and sends what can go. It may complete.
void submit(Endpoint& endpoint, Peer& peer, Request& request) noexcept;

void send_answer(Endpoint& endpoint, Peer& peer, FrameKind kind, Bytes header,
                 Bytes payload) noexcept;

/// Sends a frame that costs no credit: now, or as soon as there is room. A lost peer gets nothing.
template <class Header>
void answer(Endpoint& endpoint, Peer& peer, const Header& header, Bytes payload = {}) noexcept {
  if (peer.express != nullptr &&
      write_express(*peer.express, header, payload, shm::Follow::kNextLine, [] {})) {
    return;
  }
  send_answer(endpoint, peer, Header::kKind, bytes_at(&header, sizeof header), payload);
}

/// Has progress attend to the peer until it has nothing left to send or to watch.
inline void mark_busy(Endpoint& endpoint, Peer& peer) noexcept {
  if (!std::exchange(peer.busy, true)) endpoint.busy.push_back(peer);
}

/// Call when what waits for the peer has changed.
void update_express(Endpoint& endpoint, Peer& peer) noexcept;

/// Sends what can go, and returns how much that was. If `patient`, a network may hold it until the
/// next poll, so that a burst shares packets.
int pump(Endpoint& endpoint, Peer& peer, bool patient = false) noexcept;

inline bool has_unsent(const Peer& peer) noexcept {
  return !peer.answers.empty() || !peer.backlog.empty() || !peer.streaming.empty() ||
         !peer.leaving.empty();
}

}  // namespace mpnd
