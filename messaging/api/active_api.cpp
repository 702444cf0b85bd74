#include <millpond/active.h>

#include "messaging/api/call.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"

namespace mpnd {
namespace {

void check_handler(uint32_t id) {
  if (id >= MPND_HANDLERS) {
    raise(MPND_ERR_RANGE, "there is no handler {}; they are numbered below {}", id, MPND_HANDLERS);
  }
}

void check_payload(const void* payload, size_t length, size_t most, const char* limit) {
  if (length > most) raise(MPND_ERR_LIMIT, "{} bytes exceed {}, {}", length, limit, most);
  check_memory(payload, length);
}

[[gnu::always_inline]] inline bool active_express(Endpoint* endpoint, mpnd_peer to, uint32_t id,
                                                  uint64_t argument, const void* payload,
                                                  size_t length) noexcept {
  Peer* peer = endpoint != nullptr ? used_peer(*endpoint, to) : nullptr;
  if (peer == nullptr || id >= MPND_HANDLERS || !peer->handlers[id] || !is_memory(payload, length))
      [[unlikely]] {
    return false;
  }
  return send_express(*peer, Call{argument, id}, bytes_at(payload, length));
}

[[gnu::noinline]] mpnd_status active_send_slowly(mpnd_endpoint handle, mpnd_peer to, uint32_t id,
                                                 uint64_t argument, const void* payload,
                                                 size_t length, const mpnd_options* options,
                                                 mpnd_request* out) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    if (options == nullptr && active_express(&endpoint, to, id, argument, payload, length)) {
      return finished(out);
    }
    const Order order{MPND_OP_ACTIVE, to, argument, payload, length, options, out};
    check_handler(id);
    check_payload(order.buffer, order.length, MPND_ACTIVE_MAX, "MPND_ACTIVE_MAX");
    Peer& peer = willing_peer(endpoint, order.peer);
    Request& request = draft(endpoint, order).keep();
    const uint64_t started = request.handle;
    request.extras().handler = id;
    submit(endpoint, peer, request);
    return hand_out(endpoint, started, order.request);
  });
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_handler_set(mpnd_endpoint endpoint, uint32_t id, mpnd_handler handler,
                             void* context) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    check_handler(id);
    if (handler == nullptr) raise(MPND_ERR_ARGUMENT, "handler is null");
    self.handlers[id] = {handler, context};
  });
}

mpnd_status mpnd_active_send(mpnd_endpoint endpoint, mpnd_peer peer, uint32_t id, uint64_t argument,
                             const void* payload, size_t length, const mpnd_options* options,
                             mpnd_request* request) {
  if (length <= kTiny && options == nullptr &&
      active_express(unshared(endpoint), peer, id, argument, payload, length)) {
    return finished(request);
  }
  return active_send_slowly(endpoint, peer, id, argument, payload, length, options, request);
}

mpnd_status mpnd_active_reply(const mpnd_active* message, uint32_t id, uint64_t argument,
                              const void* payload, size_t length) {
  if (message == nullptr) return fail(MPND_ERR_ARGUMENT, "message is null");
  return with_endpoint(message->endpoint, [&](Endpoint& self) {
    if (self.may_reply == nullptr || self.may_reply->peer != message->peer) {
      raise(MPND_ERR_ARGUMENT, "only a message's handler can reply, once, and not to a reply");
    }
    check_handler(id);
    check_payload(payload, length, MPND_REPLY_MAX, "MPND_REPLY_MAX");
    self.may_reply = nullptr;
    const Call reply{argument, id, true};
    Peer& peer = *self.peers[message->peer];
    answer(self, peer, reply, bytes_at(payload, length));
    peer.traffic.count_sent(length);
  });
}
