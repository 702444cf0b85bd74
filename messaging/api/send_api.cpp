#include <millpond/handover.h>
#include <millpond/tagged.h>

#include "messaging/api/call.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/waiting/wait.hpp"

namespace mpnd {
namespace {

/// Does the whole of a send that can go straight into a local peer's ring.
template <class Header>
[[gnu::always_inline]] inline bool sent_express(Endpoint* endpoint, mpnd_peer id,
                                                const Header& header, const void* buffer,
                                                size_t length) noexcept {
  Peer* peer = endpoint != nullptr ? used_peer(*endpoint, id) : nullptr;
  if (peer == nullptr || !is_memory(buffer, length)) [[unlikely]] {
    return false;
  }
  return send_express(*peer, header, bytes_at(buffer, length));
}

[[gnu::always_inline]] inline bool injected_express(Endpoint* endpoint, mpnd_peer id, uint64_t tag,
                                                    const void* buffer, size_t length,
                                                    const uint64_t* data) noexcept {
  return with_eager_header(tag, data, [&](const auto& header) __attribute__((always_inline)) {
    return sent_express(endpoint, id, header, buffer, length);
  });
}

/// Tries the express way for a request that asks for nothing that rules it out.
bool sent_express(Endpoint& endpoint, const Request& send) noexcept {
  const mpnd_event& event = send.event;
  return (send.flags & (MPND_SYNCHRONOUS | MPND_DELIVERED | MPND_MORE)) == 0 &&
         !send.has(Request::kScattered) &&
         injected_express(&endpoint, event.peer, event.tag, event.buffer, event.length,
                          data_of(event));
}

/// The same before any request is made, if the options name no listener either.
[[gnu::always_inline]] inline bool sent_unheard(Endpoint* endpoint, mpnd_peer id, uint64_t tag,
                                                const void* buffer, size_t length,
                                                const mpnd_options* options) noexcept {
  if (options == nullptr) [[likely]] {
    return sent_express(endpoint, id, Eager{tag}, buffer, length);
  }
  return is_plain(*options, MPND_WITH_DATA) && options->queue == nullptr &&
         sent_express(endpoint, id, EagerData{tag, options->data}, buffer, length);
}

mpnd_status start_send(Endpoint& endpoint, Peer& peer, Draft draft, mpnd_request* request) {
  if ((draft->flags & MPND_COPY) != 0) use_copy(*draft);
  Request& send = draft.keep();
  const uint64_t handle = send.handle;
  sent_express(endpoint, send) ? complete(endpoint, send, MPND_OK) : submit(endpoint, peer, send);
  return hand_out(endpoint, handle, request);
}

// Each call tries its fastest case first: a tiny message, which takes no further call and so hardly
// any registers. For all else it jumps to one of these, which have the same arguments.

[[gnu::noinline, gnu::flatten]] mpnd_status isend_slowly(mpnd_endpoint handle, mpnd_peer id,
                                                         uint64_t tag, const void* buffer,
                                                         size_t length, const mpnd_options* options,
                                                         mpnd_request* request) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    if (sent_unheard(&endpoint, id, tag, buffer, length, options)) return finished(request);
    Peer& peer = willing_peer(endpoint, id);
    const Order order{MPND_OP_SEND, id, tag, buffer, length, options, request};
    return start_send(endpoint, peer, draft(endpoint, order), request);
  });
}

[[gnu::noinline]] mpnd_status send_slowly(mpnd_endpoint handle, mpnd_peer id, uint64_t tag,
                                          const void* buffer, size_t length) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    if (sent_express(&endpoint, id, Eager{tag}, buffer, length)) return MPND_OK;
    Peer& peer = live_peer(endpoint, id);
    mpnd_request request = MPND_NO_REQUEST;
    const Order order{MPND_OP_SEND, id, tag, buffer, length, nullptr, &request};
    Draft send = draft(endpoint, order);
    refuse_in_callback(endpoint);
    const mpnd_status status = start_send(endpoint, peer, std::move(send), &request);
    return status == MPND_PENDING ? wait_for(endpoint, request, MPND_FOREVER, nullptr) : status;
  });
}

[[gnu::noinline]] mpnd_status inject_slowly(mpnd_endpoint handle, mpnd_peer id, uint64_t tag,
                                            const void* buffer, size_t length,
                                            const uint64_t* data) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    if (injected_express(&endpoint, id, tag, buffer, length, data)) return MPND_OK;
    check_memory(buffer, length);
    if (length > MPND_INJECT_MAX) {
      raise(MPND_ERR_LIMIT, "{} bytes exceed MPND_INJECT_MAX, {}; use a send", length,
            MPND_INJECT_MAX);
    }
    Peer& peer = live_peer(endpoint, id);
    const auto send = [&](const auto& header) {
      return send_now(endpoint, peer, header.kKind, bytes_at(&header, sizeof header),
                      bytes_at(buffer, length));
    };
    if (peer.pressure == Pressure::kFull || !with_eager_header(tag, data, send)) {
      return fail_routinely(MPND_ERR_RETRY,
                            "the peer has no room for now; make progress and try again");
    }
    peer.traffic.count_sent(length);
    return MPND_OK;
  });
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_send(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, const void* buffer,
                      size_t length) {
  if (length <= kTiny && sent_express(unshared(endpoint), peer, Eager{tag}, buffer, length))
    return MPND_OK;
  return send_slowly(endpoint, peer, tag, buffer, length);
}

mpnd_status mpnd_isend(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, const void* buffer,
                       size_t length, const mpnd_options* options, mpnd_request* request) {
  if (length <= kTiny && sent_unheard(unshared(endpoint), peer, tag, buffer, length, options)) {
    return finished(request);
  }
  return isend_slowly(endpoint, peer, tag, buffer, length, options, request);
}

mpnd_status mpnd_isendv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, const iovec* segments,
                        size_t count, const mpnd_options* options, mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Peer& to = willing_peer(self, peer);
    Draft send = draft(self, {MPND_OP_SEND, peer, tag, nullptr, 0, options, request});
    use_segments(self, *send, segments, count);
    return start_send(self, to, std::move(send), request);
  });
}

mpnd_status mpnd_inject(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, const void* buffer,
                        size_t length, const uint64_t* data) {
  if (length <= kTiny && injected_express(unshared(endpoint), peer, tag, buffer, length, data)) {
    return MPND_OK;
  }
  return inject_slowly(endpoint, peer, tag, buffer, length, data);
}

mpnd_status mpnd_give(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, void* buffer,
                      size_t length, const mpnd_options* options, mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Peer& to = willing_peer(self, peer);
    Draft send = draft(self, {MPND_OP_SEND, peer, tag, buffer, length, options, request});
    const uint64_t handle = send->handle;
    give(self, to, std::move(send));
    return hand_out(self, handle, request);
  });
}
