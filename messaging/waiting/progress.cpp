#include "messaging/waiting/progress.hpp"

#include "messaging/core/clock.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/inbox.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/transfer.hpp"
#include "messaging/waiting/sleep.hpp"

namespace mpnd {
namespace {

/// How long a transfer waits for its sender: several times what a live one takes to answer.
constexpr uint64_t kPatience = 100 * kMicrosecond;

/// A round that finds work does not read the clock, unless this many have gone by.
constexpr unsigned kBusyRoundsPerLook = 16;

int attend(Endpoint& endpoint, uint64_t patience) noexcept {
  int work = 0;
  for (Peer& peer : endpoint.busy) {
    if (!peer.receiving.empty()) work += rescue(endpoint, peer, patience);
    if (has_unsent(peer)) work += pump(endpoint, peer);
    if (has_unsent(peer) || !peer.receiving.empty()) continue;
    peer.unlink();
    peer.busy = false;
    update_express(endpoint, peer);
  }
  return work;
}

/// The slow part, which makes system calls: every few milliseconds, and after each sleep.
[[gnu::noinline]] int tick(Endpoint& endpoint) {
  const uint64_t time = coarse_now();
  endpoint.last_tick = time;
  if (endpoint.armed_outside) disarm_outside(endpoint);
  if (endpoint.settings.peer_timeout_ns != 0) {
    check_silence(endpoint, time - std::exchange(endpoint.last_silence_check, time));
  }
  return endpoint.shm->service() ? 1 : 0;
}

}  // namespace

int progress(Endpoint& endpoint) {
  Inbox inbox(endpoint);
  int work = endpoint.shm->poll(inbox);
  if (work == 0 || ++endpoint.busy_rounds % kBusyRoundsPerLook == 0) {
    if (endpoint.shm->service_due() || coarse_now() != endpoint.last_tick) [[unlikely]] {
      work += tick(endpoint);
    }
  }
  if (endpoint.taken.any_returned()) work += return_loans(endpoint);
  if (!endpoint.throttled.empty()) ease_pressure(endpoint);
  if (!endpoint.busy.empty()) work += attend(endpoint, kPatience);
  if (!endpoint.ready.empty()) work += run_callbacks(endpoint);
  endpoint.work += static_cast<uint64_t>(work);
  return work;
}

int rescue_all(Endpoint& endpoint) noexcept {
  const int work = attend(endpoint, 0);
  endpoint.work += static_cast<uint64_t>(work);
  return work;
}

}  // namespace mpnd
