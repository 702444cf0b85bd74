#include "messaging/protocol/credit.hpp"

#include "messaging/protocol/outbox.hpp"
#include "runtime/base/log.hpp"

namespace mpnd {
namespace {

/// An eighth of the cap is the index's. What peers may still send on credit must fit as well.
Pressure pressure_on(const Endpoint& endpoint, const Peer& peer) {
  const uint64_t cap = endpoint.settings.unexpected_max;
  const uint64_t held = endpoint.statistics.unexpected_bytes;
  const uint64_t promised = std::min(2 * kWindow * endpoint.used.size(), cap / 2);
  if (peer.unexpected == 0 || held < cap / 4) return Pressure::kNone;
  return held + promised < cap - cap / 8 ? Pressure::kHeadersOnly : Pressure::kFull;
}

void tell(Endpoint& endpoint, Peer& peer, Pressure pressure) noexcept {
  const uint64_t amount = pressure == Pressure::kFull ? 0 : std::exchange(peer.owed, 0);
  if (std::exchange(peer.told, pressure) != pressure || amount != 0) {
    answer(endpoint, peer, Credit{amount, pressure});
  }
}

}  // namespace

[[gnu::noinline]] void return_credit(Endpoint& endpoint, Peer& peer) noexcept {
  if (peer.owed > kWindow) {
    return peer.link->abort(MPND_ERR_PROTOCOL, "it sent more than its credit allows");
  }
  // Only ease_pressure() lowers it, for that also takes the peer off the list.
  const Pressure pressure = std::max(pressure_on(endpoint, peer), peer.told);
  if (peer.told == Pressure::kNone && pressure != Pressure::kNone) {
    endpoint.throttled.push_back(&peer);
  }
  if (pressure == Pressure::kFull && !std::exchange(endpoint.warned_full, true)) {
    log(LogLevel::kWarn,
        "unexpected messages fill MPND_UNEXPECTED_MAX ({} bytes), so senders must wait; receive "
        "them, or raise it",
        endpoint.settings.unexpected_max);
  }
  tell(endpoint, peer, pressure);
}

void ease_pressure(Endpoint& endpoint) noexcept {
  std::erase_if(endpoint.throttled, [&](Peer* peer) {
    const Pressure pressure = pressure_on(endpoint, *peer);
    if (pressure < peer->told) tell(endpoint, *peer, pressure);
    return peer->told == Pressure::kNone;
  });
}

void on_frame(Endpoint& endpoint, Peer& peer, const Credit& credit, Bytes) {
  if (credit.amount > kWindow - peer.credit || credit.pressure > Pressure::kFull) {
    raise(MPND_ERR_PROTOCOL, "it returned credit that we had not spent");
  }
  peer.credit += credit.amount;
  peer.pressure = credit.pressure;
  pump(endpoint, peer);
}

}  // namespace mpnd
