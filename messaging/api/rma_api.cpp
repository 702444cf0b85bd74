#include <millpond/rma.h>

#include "messaging/api/call.hpp"
#include "messaging/protocol/access.hpp"
#include "messaging/protocol/atomics.hpp"
#include "messaging/protocol/exposure.hpp"
#include "messaging/protocol/peers.hpp"

namespace mpnd {
namespace {

/// Does a put, get or atomic: by `directly(target)`, which may decline, or else by a message that
/// `prepare(request)` completes. The order's tag is the key.
template <class Directly, class Prepare>
[[gnu::always_inline]] inline mpnd_status access(Endpoint& endpoint, const Order& order,
                                                 uint64_t offset, size_t size, uint64_t rights,
                                                 Directly directly, Prepare prepare) {
  Peer& peer = live_peer(endpoint, order.peer);
  recall(peer, order.tag);
  std::byte* const target = recent_target(peer, order.tag, offset, size, rights);
  const auto done_directly = [&] {
    const bool done = target != nullptr && directly(target);
    endpoint.statistics.mapped_accesses += done ? 1 : 0;
    return done;
  };
  if (order.options == nullptr && done_directly()) return finished(order.request);

  Draft request = draft(endpoint, order);
  const uint64_t handle = request->handle;
  request->event.data = offset;
  if (done_directly()) {
    complete(endpoint, request.keep(), MPND_OK);
  } else {
    prepare(*request);
    submit_access(endpoint, peer, request.keep());
  }
  return hand_out(endpoint, handle, order.request);
}

/// The fastest case, which takes no further call: where a short access to the region last used
/// goes.
[[gnu::always_inline]] inline std::byte* express_target(mpnd_endpoint handle, mpnd_peer id,
                                                        uint64_t key, uint64_t offset, size_t size,
                                                        uint64_t rights) noexcept {
  Endpoint* endpoint = unshared(handle);
  const Peer* peer = endpoint != nullptr && size <= kCacheLine ? used_peer(*endpoint, id) : nullptr;
  std::byte* target = peer != nullptr ? recent_target(*peer, key, offset, size, rights) : nullptr;
  if (target != nullptr) [[likely]] {
    ++endpoint->statistics.mapped_accesses;
  }
  return target;
}

template <mpnd_operation kOperation>
[[gnu::always_inline]] inline void put_or_get_directly(std::byte* target, const void* buffer,
                                                       size_t length) noexcept {
  kOperation == MPND_OP_PUT ? copy_bytes(target, bytes_at(buffer, length))
                            : copy_bytes(const_cast<void*>(buffer), {target, length});
}

constexpr uint64_t right_to(mpnd_operation operation) {
  return operation == MPND_OP_PUT ? MPND_REMOTE_WRITE : MPND_REMOTE_READ;
}

template <mpnd_operation kOperation>
[[gnu::noinline]] mpnd_status put_or_get_slowly(mpnd_endpoint handle, mpnd_peer id, uint64_t key,
                                                uint64_t offset, const void* buffer, size_t length,
                                                const mpnd_options* options,
                                                mpnd_request* request) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    check_memory(buffer, length);
    const auto directly = [&](std::byte* target) {
      put_or_get_directly<kOperation>(target, buffer, length);
      return true;
    };
    const auto prepare = [](Request& slow) {
      if (kOperation == MPND_OP_PUT && (slow.flags & MPND_COPY) != 0) use_copy(slow);
    };
    return access(endpoint, {kOperation, id, key, buffer, length, options, request}, offset, length,
                  right_to(kOperation), directly, prepare);
  });
}

template <mpnd_operation kOperation>
[[gnu::always_inline]] inline mpnd_status put_or_get(mpnd_endpoint handle, mpnd_peer id,
                                                     uint64_t key, uint64_t offset,
                                                     const void* buffer, size_t length,
                                                     const mpnd_options* options,
                                                     mpnd_request* request) noexcept {
  std::byte* target = options == nullptr && buffer != nullptr
                          ? express_target(handle, id, key, offset, length, right_to(kOperation))
                          : nullptr;
  if (target == nullptr) [[unlikely]] {
    return put_or_get_slowly<kOperation>(handle, id, key, offset, buffer, length, options, request);
  }
  put_or_get_directly<kOperation>(target, buffer, length);
  return finished(request);
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_expose(mpnd_endpoint endpoint, mpnd_region region, const mpnd_expose_attr* attr,
                        uint64_t* key) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    uint64_t& result = required(key, "key");
    result = expose(self, find_region(region), read_attributes(attr));
  });
}

mpnd_status mpnd_withdraw(mpnd_endpoint endpoint, uint64_t key) {
  return with_endpoint(endpoint, [&](Endpoint& self) { withdraw(self, key); });
}

mpnd_status mpnd_put(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, uint64_t offset,
                     const void* buffer, size_t length, const mpnd_options* options,
                     mpnd_request* request) {
  return put_or_get<MPND_OP_PUT>(endpoint, peer, key, offset, buffer, length, options, request);
}

mpnd_status mpnd_get(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, uint64_t offset,
                     void* buffer, size_t length, const mpnd_options* options,
                     mpnd_request* request) {
  return put_or_get<MPND_OP_GET>(endpoint, peer, key, offset, buffer, length, options, request);
}

mpnd_status mpnd_atomic(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, uint64_t offset,
                        const mpnd_update* update, const mpnd_options* options,
                        mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    const size_t size = checked_size(required(update, "update"));
    if (size > 0 && ((needs_operand(update->op) && update->operand == nullptr) ||
                     (needs_compare(update->op) && update->compare == nullptr))) {
      raise(MPND_ERR_ARGUMENT, "the update lacks an operand, or what to compare with");
    }
    const size_t fetched = update->result != nullptr ? size : 0;
    return access(
        self, {MPND_OP_ATOMIC, peer, key, update->result, fetched, options, request}, offset, size,
        rights_for(*update), [&](std::byte* target) { return apply_update(*update, target); },
        [&](Request& atomic) { attach_update(atomic, *update, size); });
  });
}

mpnd_status mpnd_fence(mpnd_endpoint endpoint, mpnd_peer peer) {
  return with_endpoint(endpoint, [&](Endpoint& self) { fence(self, peer); });
}

mpnd_status mpnd_flush(mpnd_endpoint endpoint, mpnd_peer peer, const mpnd_options* options,
                       mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    if (flushed(self, peer) && options == nullptr) return finished(request);
    Draft flushing = draft(self, {MPND_OP_FLUSH, peer, 0, nullptr, 0, options, request});
    const uint64_t handle = flushing->handle;
    // With no one else to tell, a failure that is known already is the call's.
    const bool unheard = flushing->has(Request::kDetached) && !flushing->has(Request::kHeard);
    if (unheard) flushing->traits &= ~Request::kDetached;
    flush(self, std::move(flushing));
    const mpnd_status status = hand_out(self, handle, request);
    if (unheard && status == MPND_PENDING) self.requests.find(handle)->traits |= Request::kDetached;
    return status;
  });
}

mpnd_status mpnd_mapped(mpnd_endpoint endpoint, mpnd_peer peer, uint64_t key, void** base) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    void*& result = required(base, "base") = nullptr;
    Peer& owner = live_peer(self, peer);
    recall(owner, key);
    if (!is_recent(owner, key)) {
      return fail(MPND_ERR_UNAVAILABLE,
                  "the region is not mapped; a first access maps one that "
                  "a peer on this host got from mpnd_region_alloc");
    }
    result = owner.recent.bytes.data();
    return MPND_OK;
  });
}
