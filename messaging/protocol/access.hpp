// One-sided operations, at the end that starts them.
#pragma once

#include "messaging/protocol/completion.hpp"

namespace mpnd {

/// Makes the mapped region with that key the peer's `recent` one, if there is such a region.
inline void recall(Peer& peer, uint64_t key) noexcept {
  if (peer.recent.key == key && peer.recent.open != nullptr) return;
  if (const auto found = peer.mapped.find(key); found != peer.mapped.end()) {
    peer.recent = found->second;
  }
}

[[gnu::always_inline]] inline bool is_recent(const Peer& peer, uint64_t key) noexcept {
  const Mapped& region = peer.recent;
  return region.key == key && region.open != nullptr &&
         region.open->load(std::memory_order_relaxed) != 0;
}

/// Where the access can be made directly. Null if it must go by message: because the region is not
/// mapped, because it would overtake others, or so that the target names what is wrong with it.
[[gnu::always_inline]] inline std::byte* recent_target(const Peer& peer, uint64_t key,
                                                       uint64_t offset, size_t length,
                                                       uint64_t rights) noexcept {
  const Mapped& region = peer.recent;
  const bool direct = peer.unflushed == 0 && is_recent(peer, key) &&
                      (region.rights & rights) == rights &&
                      within(offset, length, region.bytes.size());
  return __builtin_expect(direct, true) ? region.bytes.data() + offset : nullptr;
}

/// Sends a put, get or atomic, whose event has the key as its tag and the offset as its data.
void submit_access(Endpoint& endpoint, Peer& peer, Request& request) noexcept;

/// Writes an atomic's frame, so that the program may reuse its operands.
void attach_update(Request& request, const mpnd_update& update, size_t size);

void fence(Endpoint& endpoint, mpnd_peer id);

/// Makes direct accesses take effect. Returns whether that leaves nothing for flush() to do.
bool flushed(Endpoint& endpoint, mpnd_peer id);
/// For the request's peer, which may be MPND_ANY_PEER.
void flush(Endpoint& endpoint, Draft request);

/// The bytes that a long get asked for are ready.
void arrive_gotten(Endpoint& endpoint, Peer& peer, const Offer& offer);

void on_frame(Endpoint& endpoint, Peer& peer, const Grant& grant, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Revoke& revoke, Bytes);

}  // namespace mpnd
