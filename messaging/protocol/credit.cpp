#include "messaging/protocol/credit.hpp"

#include "messaging/protocol/outbox.hpp"
#include "runtime/base/log.hpp"

namespace mpnd {
namespace {

bool holds_little(const Endpoint& endpoint) noexcept {
  return endpoint.statistics.unexpected_bytes < endpoint.settings.unexpected_max / 4;
}

/// An eighth of the cap is the index's. What peers may still send on credit must fit as well.
Pressure pressure_on(const Endpoint& endpoint, const Peer& peer) {
  const uint64_t cap = endpoint.settings.unexpected_max;
  const uint64_t held = endpoint.statistics.unexpected_bytes;
  const uint64_t promised = std::min(endpoint.windows + endpoint.windows / 2, cap / 2);
  if (peer.unexpected == 0 || holds_little(endpoint)) return Pressure::kNone;
  return held + promised < cap - cap / 8 ? Pressure::kHeadersOnly : Pressure::kFull;
}

/// Those of the `known` that are lost have no share.
uint64_t fair_window(const Endpoint& endpoint, size_t known) noexcept {
  const size_t peers = known - endpoint.lost_peers;
  return std::clamp(endpoint.settings.unexpected_max / 8 / peers, kNarrowestWindow, kUsualWindow);
}

/// While we can spare it, a peer has enough for a long burst never to wait for credit.
uint64_t next_window(const Endpoint& endpoint, const Peer& peer) noexcept {
  const uint64_t others = endpoint.windows - peer.its_window;
  const bool wide =
      holds_little(endpoint) && others + kWidestWindow <= endpoint.settings.unexpected_max / 16;
  return wide ? kWidestWindow : fair_window(endpoint, endpoint.used.size());
}

void resize_its_window(Endpoint& endpoint, Peer& peer, uint64_t size) noexcept {
  endpoint.windows += size - std::exchange(peer.its_window, size);
}

void tell(Endpoint& endpoint, Peer& peer, Pressure pressure) noexcept {
  const bool news = std::exchange(peer.told, pressure) != pressure;
  if (peer.lost() || (pressure == Pressure::kFull && !news)) return;
  uint64_t amount = 0;
  if (pressure != Pressure::kFull) {
    // Only credit that has come back can be withheld.
    const uint64_t out = peer.its_window - std::min(std::exchange(peer.owed, 0), peer.its_window);
    resize_its_window(endpoint, peer, std::max(next_window(endpoint, peer), out));
    amount = peer.its_window - out;
  }
  answer(endpoint, peer, Credit{amount, peer.its_window, pressure});
}

}  // namespace

void open_window(Endpoint& endpoint, Peer& peer) noexcept {
  endpoint.windows += peer.its_window;
  peer.credit = peer.window = fair_window(endpoint, endpoint.numbers.size());
  if (peer.window != kUsualWindow) answer(endpoint, peer, Window{peer.window});
}

[[gnu::noinline]] void return_credit(Endpoint& endpoint, Peer& peer) noexcept {
  if (peer.owed > peer.its_window) {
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
    if (pressure < peer->told) {
      tell(endpoint, *peer, pressure);
      if (!peer->lost()) peer->link->flush(false);
    }
    return peer->told == Pressure::kNone;
  });
}

void on_frame(Endpoint& endpoint, Peer& peer, const Credit& credit, Bytes) {
  if (credit.window < kNarrowestWindow || credit.window > kWidestWindow ||
      !within(peer.credit, credit.amount, credit.window) || credit.pressure > Pressure::kFull) {
    raise(MPND_ERR_PROTOCOL, "it returned credit that we had not spent");
  }
  peer.credit += credit.amount;
  peer.window = credit.window;
  peer.pressure = credit.pressure;
  pump(endpoint, peer);
}

void on_frame(Endpoint& endpoint, Peer& peer, const Window& window, Bytes) {
  if (window.size < kNarrowestWindow || window.size > peer.its_window || peer.owed != 0) {
    raise(MPND_ERR_PROTOCOL, "it chose a window that it cannot have");
  }
  resize_its_window(endpoint, peer, window.size);
}

}  // namespace mpnd
