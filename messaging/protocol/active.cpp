#include "messaging/protocol/active.hpp"

#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/transfer.hpp"

namespace mpnd {

mpnd_status run_handler(Endpoint& endpoint, Peer& peer, uint32_t id, uint64_t argument,
                        Bytes payload, bool may_reply) noexcept {
  if (endpoint.closing) return MPND_ERR_PEER_LOST;
  if (id >= MPND_HANDLERS || endpoint.handlers[id].function == nullptr) return MPND_ERR_HANDLER;
  const Handler handler = endpoint.handlers[id];
  const mpnd_active message{endpoint.handle, peer.id, argument, payload.data(), payload.size()};
  peer.traffic.count_received(payload.size());
  endpoint.may_reply = may_reply ? &message : nullptr;
  call_program(endpoint, [&] { handler.function(&message, handler.context); });
  endpoint.may_reply = nullptr;
  return MPND_OK;
}

[[gnu::flatten]] void arrive_call(Endpoint& endpoint, Peer& peer, Call call,
                                  Bytes payload) noexcept {
  const bool reply = call.is_reply != 0;
  const mpnd_status status =
      run_handler(endpoint, peer, call.handler, call.argument, payload, !reply);
  if (!reply) {
    owe_credit(endpoint, peer, payload.size());
  } else if (status == MPND_ERR_HANDLER) {
    log(LogLevel::kWarn, "dropped a reply from peer {}: set handler {} before sending", peer.id,
        call.handler);
  }
}

void arrive_active(Endpoint& endpoint, Peer& peer, const Parcel& parcel, Bytes payload) noexcept {
  const mpnd_status status = run_handler(endpoint, peer, parcel.handler, parcel.tag, payload, true);
  if (parcel.handle != 0) answer(endpoint, peer, Done{parcel.handle, status});
}

void arrive_active(Endpoint& endpoint, Peer& peer, const Offer& offer) {
  Draft request(endpoint,
                new_inner_request(endpoint, MPND_OP_ACTIVE, peer.id, nullptr, offer.length));
  request->event.buffer = request->extras().owned = required_buffer(offer.length);
  request->event.tag = offer.tag;
  request->extras().handler = offer.handler;
  start_transfer(endpoint, peer, request.keep(), {offer.handle, offer.place});
}

}  // namespace mpnd
