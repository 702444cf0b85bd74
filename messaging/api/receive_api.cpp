#include <millpond/handover.h>
#include <millpond/tagged.h>

#include "messaging/api/call.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/receive.hpp"
#include "messaging/waiting/direct_receive.hpp"
#include "messaging/waiting/wait.hpp"
#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {
namespace {

/// Posts an ordinary receive, if nothing that has happened so far can concern it.
[[gnu::always_inline]] inline Request* post_express(Endpoint& endpoint, mpnd_peer id, uint64_t tag,
                                                    uint64_t ignore, void* buffer,
                                                    size_t capacity) noexcept {
  const Peer* peer = used_peer(endpoint, id);
  if (peer == nullptr || peer->lost()) [[unlikely]] {
    if (id != MPND_ANY_PEER) return nullptr;
  }
  if (!endpoint.unexpected.empty() || endpoint.closing || !is_memory(buffer, capacity))
      [[unlikely]] {
    return nullptr;
  }
  const auto slot = endpoint.requests.get_at_hand();
  if (slot.object == nullptr) [[unlikely]] {
    return nullptr;
  }
  Request& receive = begin_request(slot, buffer, capacity);
  post(endpoint, receive, Pattern::of(id, tag, ignore));
  return &receive;
}

mpnd_status pending(Endpoint& endpoint, uint64_t handle, mpnd_request* request) noexcept {
  if (request != nullptr) *request = handle;
  if (!endpoint.ready.empty()) run_callbacks(endpoint);
  return MPND_PENDING;
}

constexpr auto kOrdinary = [](Endpoint&, Request&) {};

/// Starts a receive once `prepare(endpoint, request)` has said what kind it is. Returns its handle.
template <class Prepare>
[[gnu::always_inline]] inline uint64_t start_order(Endpoint& endpoint, const Order& order,
                                                   uint64_t ignore, Prepare prepare) {
  Draft receive = draft(endpoint, order);
  prepare(endpoint, *receive);
  const uint64_t handle = receive->handle;
  start_receive(endpoint, std::move(receive), Pattern::of(order.peer, order.tag, ignore));
  return handle;
}

template <class Prepare>
[[gnu::always_inline]] inline mpnd_status irecv(mpnd_endpoint handle, const Order& order,
                                                uint64_t ignore, Prepare prepare) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    return pending(endpoint, start_order(endpoint, order, ignore, prepare), order.request);
  });
}

[[gnu::noinline, gnu::flatten]] mpnd_status irecv_slowly(mpnd_endpoint handle, mpnd_peer peer,
                                                         uint64_t tag, uint64_t ignore,
                                                         void* buffer, size_t capacity,
                                                         const mpnd_options* options,
                                                         mpnd_request* request) noexcept {
  return irecv(handle, {MPND_OP_RECEIVE, peer, tag, buffer, capacity, options, request}, ignore,
               kOrdinary);
}

/// The express way for a receive that reports to a queue, as those of a runtime do.
[[gnu::noinline]] mpnd_status irecv_with_options(mpnd_endpoint handle, mpnd_peer peer, uint64_t tag,
                                                 uint64_t ignore, void* buffer, size_t capacity,
                                                 const mpnd_options* options,
                                                 mpnd_request* request) noexcept {
  Endpoint* endpoint = unshared(handle);
  const bool plain = endpoint != nullptr && is_plain(*options, 0);
  if (EventQueue* queue = plain ? find_queue(options->queue) : nullptr;
      queue != nullptr && queue->try_reserve()) [[likely]] {
    if (Request* posted = post_express(*endpoint, peer, tag, ignore, buffer, capacity)) [[likely]] {
      posted->event.context = options->context;
      set_listeners(*posted, {queue});
      if (request != nullptr) *request = posted->handle;
      return MPND_PENDING;
    }
    queue->unreserve();
  }
  return irecv_slowly(handle, peer, tag, ignore, buffer, capacity, options, request);
}

[[gnu::noinline]] mpnd_status recv_slowly(mpnd_endpoint handle, mpnd_peer peer, uint64_t tag,
                                          uint64_t ignore, void* buffer, size_t capacity,
                                          mpnd_event* event) noexcept {
  return with_endpoint(handle, [&](Endpoint& self) {
    refuse_in_callback(self);
    mpnd_request collected = MPND_NO_REQUEST;
    const Order order{MPND_OP_RECEIVE, peer, tag, buffer, capacity, nullptr, &collected};
    return wait_for(self, start_order(self, order, ignore, kOrdinary), MPND_FOREVER, event);
  });
}

void require_event(const Request& receive, const char* call) {
  const bool heard = receive.has(Request::kHeard) && (receive.flags & MPND_ERRORS_ONLY) == 0 &&
                     (receive.listeners.queue != nullptr || receive.listeners.callback != nullptr);
  if (!heard && (receive.has(Request::kDetached) || receive.has(Request::kMulti))) {
    raise(MPND_ERR_ARGUMENT, "{} tells its result in an event, which nothing here would get", call);
  }
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_recv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                      void* buffer, size_t capacity, mpnd_event* event) {
  Endpoint* self = unshared(endpoint);
  if (self != nullptr && capacity <= MPND_INJECT_MAX && is_memory(buffer, capacity) &&
      receive_directly(*self, Pattern::of(peer, tag, ignore), buffer, capacity, event)) {
    return MPND_OK;
  }
  return recv_slowly(endpoint, peer, tag, ignore, buffer, capacity, event);
}

mpnd_status mpnd_irecv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                       void* buffer, size_t capacity, const mpnd_options* options,
                       mpnd_request* request) {
  if (options != nullptr)
    return irecv_with_options(endpoint, peer, tag, ignore, buffer, capacity, options, request);
  if (Endpoint* self = unshared(endpoint); self != nullptr && request != nullptr) {
    if (const Request* posted = post_express(*self, peer, tag, ignore, buffer, capacity)) {
      *request = posted->handle;
      return MPND_PENDING;
    }
  }
  return irecv_slowly(endpoint, peer, tag, ignore, buffer, capacity, options, request);
}

mpnd_status mpnd_irecvv(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                        const iovec* segments, size_t count, const mpnd_options* options,
                        mpnd_request* request) {
  return irecv(
      endpoint, {MPND_OP_RECEIVE, peer, tag, nullptr, 0, options, request}, ignore,
      [&](Endpoint& self, Request& receive) { use_segments(self, receive, segments, count); });
}

mpnd_status mpnd_irecv_multi(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                             void* buffer, size_t capacity, size_t least_free,
                             const mpnd_options* options, mpnd_request* request) {
  return irecv(endpoint, {MPND_OP_MULTI_RECEIVE, peer, tag, buffer, capacity, options, request},
               ignore, [&](Endpoint&, Request& receive) {
                 receive.traits |= Request::kMulti;
                 require_event(receive, "mpnd_irecv_multi");
                 receive.extras().least_free = least_free;
                 receive.event.length = 0;
               });
}

mpnd_status mpnd_take(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                      const mpnd_options* options, mpnd_request* request) {
  return irecv(endpoint, {MPND_OP_RECEIVE, peer, tag, nullptr, 0, options, request}, ignore,
               [](Endpoint&, Request& receive) {
                 receive.traits |= Request::kTake;
                 require_event(receive, "mpnd_take");
               });
}

mpnd_status mpnd_release(mpnd_endpoint endpoint, void* buffer) {
  return guarded([&] { return endpoints.at(endpoint, "endpoint").taken.release(buffer); });
}

mpnd_status mpnd_probe(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t tag, uint64_t ignore,
                       uint64_t timeout, mpnd_event* event, mpnd_message* claimed) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Peer* from = peer != MPND_ANY_PEER ? &peer_at(self, peer) : nullptr;
    const Probed probed(from);
    const Pattern pattern = Pattern::of(peer, tag, ignore);
    Message* message = nullptr;
    const auto decided = [&] {
      message = static_cast<Message*>(self.unexpected.find(pattern));
      return message != nullptr || (from != nullptr && from->lost());
    };
    if (!wait(self, timeout, decided))
      return fail_routinely(MPND_ERR_TIMEOUT, "no such message has come");
    if (message == nullptr) raise_lost(*from);
    if (event != nullptr) {
      *event = {};
      describe(*event, message->peer, message->arrival);
    }
    if (claimed != nullptr) {
      claim(self, *message);
      *claimed = message->handle;
    }
    return MPND_OK;
  });
}

mpnd_status mpnd_irecv_claimed(mpnd_endpoint endpoint, mpnd_message message, void* buffer,
                               size_t capacity, const mpnd_options* options,
                               mpnd_request* request) {
  const iovec segment{buffer, capacity};
  return mpnd_irecvv_claimed(endpoint, message, &segment, 1, options, request);
}

mpnd_status mpnd_irecvv_claimed(mpnd_endpoint endpoint, mpnd_message message, const iovec* segments,
                                size_t count, const mpnd_options* options, mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Message* found = self.messages.find(message);
    if (found == nullptr || !found->claimed) {
      raise(MPND_ERR_HANDLE, "the message {:#x} is stale or invented; receive each once", message);
    }
    Draft receive =
        draft(self, {MPND_OP_RECEIVE, found->peer, found->tag, nullptr, 0, options, request});
    use_segments(self, *receive, segments, count);
    const uint64_t handle = receive->handle;
    receive_claimed(self, std::move(receive), *found);
    return pending(self, handle, request);
  });
}
