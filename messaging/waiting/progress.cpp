#include "messaging/waiting/progress.hpp"

#include "messaging/core/clock.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/routes.hpp"
#include "messaging/protocol/transfer.hpp"
#include "messaging/waiting/sleep.hpp"

namespace mpnd {
namespace {

/// How long a transfer waits for its sender: several times what a live one takes to answer.
constexpr uint64_t kPatience = 100 * kMicrosecond;
/// In a crowd the sender may only be waiting for a CPU, and our copy would be the slower one.
constexpr uint64_t kCrowdedPatience = 2 * kMillisecond;

/// A tick that has nothing to do costs as much as a few rounds.
constexpr unsigned kRoundsPerTick = 32;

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

}  // namespace

[[gnu::noinline]] int tick(Endpoint& endpoint) {
  endpoint.rounds_to_tick = kRoundsPerTick;
  const uint64_t time = coarse_now();
  if (std::exchange(endpoint.last_tick, time) == time && !endpoint.shm.service_due()) return 0;
  if (endpoint.armed_outside) disarm_outside(endpoint);
  if (endpoint.settings.peer_timeout_ns != 0) {
    check_silence(endpoint, time - std::exchange(endpoint.last_silence_check, time));
  }
  answer_door(endpoint);
  const bool lost = endpoint.network && endpoint.network->service(now());
  return endpoint.shm.service() || lost ? 1 : 0;
}

[[gnu::noinline]] int poll_network(Endpoint& endpoint, bool spinning) {
  // Polling a device may be a system call, which would hold up local peers.
  if (spinning && endpoint.network->is_quiet() && endpoint.rounds_to_tick != 1) return 0;
  if (endpoint.network->service_due()) want_tick(endpoint);
  Inbox inbox(endpoint);
  return endpoint.network->poll(inbox);
}

[[gnu::noinline]] int do_chores(Endpoint& endpoint) noexcept {
  int work = endpoint.taken.any_returned() ? return_loans(endpoint) : 0;
  if (!endpoint.throttled.empty()) ease_pressure(endpoint);
  if (!endpoint.busy.empty()) {
    work += attend(endpoint, endpoint.company.crowded() ? kCrowdedPatience : kPatience);
  }
  return work + run_callbacks(endpoint);
}

void carry_on(Endpoint& endpoint) noexcept {
  int work = endpoint.shm.poll_past_failures(Inbox(endpoint));
  if (endpoint.network) guarded([&] { work += poll_network(endpoint, false); });
  guarded([&] { work += tick(endpoint); });
  endpoint.work += static_cast<uint64_t>(work + do_chores(endpoint));
}

int rescue_all(Endpoint& endpoint) noexcept {
  const int work = attend(endpoint, 0);
  endpoint.work += static_cast<uint64_t>(work);
  return work;
}

}  // namespace mpnd
