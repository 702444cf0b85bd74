// An owning endpoint, with the calls of endpoint.h, tagged.h, handover.h, active.h and rma.h.
// Every failure throws, MPND_ERR_RETRY included, unless the call's result can say it.
#pragma once

#include <millpond/active.h>
#include <millpond/rma.h>
#include <millpond/tagged.h>

#include <millpond/buffer.hpp>
#include <millpond/bytes.hpp>
#include <millpond/event_queue.hpp>
#include <millpond/region.hpp>
#include <millpond/request.hpp>
#include <tuple>

namespace millpond {

/// Which messages a receive accepts.
struct Match {
  mpnd_peer peer = MPND_ANY_PEER;
  uint64_t tag = 0;
  uint64_t ignore = 0;
};

/// A message that no other receive can match.
struct Claim {
  mpnd_message message;
  mpnd_event event;
};

/// Keeps a region open to an endpoint's peers. The end waits for transfers that are under way.
class Exposure {
 public:
  Exposure() = default;
  Exposure(mpnd_endpoint endpoint, uint64_t key) noexcept : endpoint_(endpoint), key_(key) {}
  Exposure(Exposure&& other) noexcept
      : endpoint_(std::exchange(other.endpoint_, nullptr)), key_(other.key_) {}
  Exposure& operator=(Exposure other) noexcept {
    std::swap(endpoint_, other.endpoint_);
    std::swap(key_, other.key_);
    return *this;
  }
  ~Exposure() {
    constexpr uint64_t kMillisecond = 1'000'000;
    while (endpoint_ != nullptr && mpnd_withdraw(endpoint_, key_) == MPND_ERR_BUSY) {
      const mpnd_status status = mpnd_progress_wait(endpoint_, kMillisecond);
      if (status < 0 && status != MPND_ERR_TIMEOUT) break;
    }
  }

  [[nodiscard]] uint64_t key() const noexcept { return key_; }

 private:
  mpnd_endpoint endpoint_ = nullptr;
  uint64_t key_ = 0;
};

/// A place in a peer's region.
struct Remote {
  mpnd_peer peer;
  uint64_t key;
  uint64_t offset = 0;
};

/// In options and attributes, `size` is filled in for you.
class Endpoint {
  static constexpr mpnd_options kPlain{};

 public:
  explicit Endpoint(mpnd_endpoint_attr attr = {}) {
    attr.size = sizeof attr;
    mpnd_endpoint opened = nullptr;
    check(mpnd_endpoint_open(&attr, &opened));
    handle_.reset(opened);
  }

  /// Takes over an endpoint from mpnd_endpoint_open().
  [[nodiscard]] static Endpoint adopt(mpnd_endpoint handle) noexcept { return Endpoint(handle); }

  /// As the destructor does, but throws if something that was sent could not be delivered.
  void close() {
    const mpnd_status status = mpnd_endpoint_close(handle());
    if (status != MPND_ERR_BUSY) std::ignore = handle_.release();
    check(status);
  }

  [[nodiscard]] mpnd_endpoint handle() const noexcept { return handle_.get(); }

  [[nodiscard]] mpnd_address address() const {
    mpnd_address result{};
    check(mpnd_endpoint_address(handle(), &result));
    return result;
  }

  mpnd_peer add_peer(const mpnd_address& address) {
    mpnd_peer peer = 0;
    check(mpnd_peer_add(handle(), &address, &peer));
    return peer;
  }

  void remove_peer(mpnd_peer peer) { check(mpnd_peer_remove(handle(), peer)); }

  [[nodiscard]] mpnd_peer_info peer_info(mpnd_peer peer) const {
    mpnd_peer_info info{.size = sizeof info};
    check(mpnd_peer_query(handle(), peer, &info));
    return info;
  }

  [[nodiscard]] uint64_t statistic(const char* name) const {
    uint64_t value = 0;
    check(mpnd_endpoint_statistic(handle(), name, &value));
    return value;
  }

  // Progress. Each wait returns false, or nothing, if the time runs out.

  bool progress(Timeout timeout = Timeout::zero()) {
    return detail::in_time(mpnd_progress_wait(handle(), detail::nanoseconds(timeout)));
  }

  bool wait(const mpnd_counter& counter, uint64_t total, Timeout timeout = kForever) {
    return detail::in_time(
        mpnd_wait_counter(handle(), &counter, total, detail::nanoseconds(timeout)));
  }

  /// Returns the part of `room` that now holds events.
  [[nodiscard]] std::span<mpnd_event> wait(EventQueue& queue, std::span<mpnd_event> room,
                                           Timeout timeout = kForever) {
    size_t count = 0;
    detail::in_time(mpnd_wait_queue(handle(), queue.handle(), detail::nanoseconds(timeout),
                                    room.size(), room.data(), &count));
    return room.first(count);
  }

  [[nodiscard]] int descriptor() const {
    int result = -1;
    check(mpnd_endpoint_descriptor(handle(), &result));
    return result;
  }

  /// Whether the caller may now sleep on the descriptor.
  [[nodiscard]] bool arm() { return accepted(mpnd_endpoint_arm(handle())); }

  // Tagged messages.

  void send(mpnd_peer peer, uint64_t tag, ConstBytes message) {
    check(mpnd_send(handle(), peer, tag, message.data(), message.size()));
  }

  mpnd_event recv(Match from, Bytes room) {
    mpnd_event event;
    check(mpnd_recv(handle(), from.peer, from.tag, from.ignore, room.data(), room.size(), &event));
    return event;
  }

  Request isend(mpnd_peer peer, uint64_t tag, ConstBytes message,
                const mpnd_options& options = kPlain) {
    return start(mpnd_isend, options, peer, tag, message.data(), message.size());
  }

  Request irecv(Match from, Bytes room, const mpnd_options& options = kPlain) {
    return start(mpnd_irecv, options, from.peer, from.tag, from.ignore, room.data(), room.size());
  }

  Request isendv(mpnd_peer peer, uint64_t tag, std::span<const iovec> segments,
                 const mpnd_options& options = kPlain) {
    return start(mpnd_isendv, options, peer, tag, segments.data(), segments.size());
  }

  Request irecvv(Match from, std::span<const iovec> segments,
                 const mpnd_options& options = kPlain) {
    return start(mpnd_irecvv, options, from.peer, from.tag, from.ignore, segments.data(),
                 segments.size());
  }

  /// Returns a handle that serves only to cancel.
  mpnd_request irecv_multi(Match from, Bytes room, size_t least_free, const mpnd_options& options) {
    return start(mpnd_irecv_multi, options, from.peer, from.tag, from.ignore, room.data(),
                 room.size(), least_free)
        .detach();
  }

  /// False if nothing was sent: make progress and try again.
  [[nodiscard]] bool inject(mpnd_peer peer, uint64_t tag, ConstBytes message,
                            std::optional<uint64_t> data = {}) {
    return accepted(
        mpnd_inject(handle(), peer, tag, message.data(), message.size(), data ? &*data : nullptr));
  }

  [[nodiscard]] std::optional<mpnd_event> probe(Match from, Timeout timeout = kForever) {
    mpnd_event event;
    return probe(from, timeout, event, nullptr) ? std::optional(event) : std::nullopt;
  }

  [[nodiscard]] std::optional<Claim> claim(Match from, Timeout timeout = kForever) {
    Claim found;
    return probe(from, timeout, found.event, &found.message) ? std::optional(found) : std::nullopt;
  }

  Request irecv_claimed(const Claim& claim, Bytes room, const mpnd_options& options = kPlain) {
    return start(mpnd_irecv_claimed, options, claim.message, room.data(), room.size());
  }

  // Hand-over.

  /// Gives away a Buffer or a Taken. If this throws, the caller still has it.
  template <class Owner>
    requires std::same_as<Owner, Buffer> || std::same_as<Owner, Taken>
  Request give(mpnd_peer peer, uint64_t tag, Owner&& buffer, const mpnd_options& options = kPlain) {
    Request request = start(mpnd_give, options, peer, tag, buffer.data(), buffer.size());
    std::ignore = buffer.release();
    return request;
  }

  [[nodiscard]] Taken take(Match from) { return itake(from).get(); }

  TakeRequest itake(Match from, const mpnd_options& options = kPlain) {
    return TakeRequest(start(mpnd_take, options, from.peer, from.tag, from.ignore));
  }

  // Active messages.

  /// Calls `handler(const mpnd_active&)`, which stays alive while it is set. An exception that
  /// leaves it goes no further than a warning.
  template <class Handler>
  void set_handler(uint32_t id, Handler& handler) {
    const mpnd_handler call = [](const mpnd_active* message, void* context) {
      (*static_cast<Handler*>(context))(*message);
    };
    check(
        mpnd_handler_set(handle(), id, call, const_cast<std::remove_const_t<Handler>*>(&handler)));
  }

  Request active_send(mpnd_peer peer, uint32_t id, uint64_t argument, ConstBytes payload = {},
                      const mpnd_options& options = kPlain) {
    return start(mpnd_active_send, options, peer, id, argument, payload.data(), payload.size());
  }

  // One-sided access.

  [[nodiscard]] Exposure expose(const Region& region, mpnd_expose_attr attr = {}) {
    attr.size = sizeof attr;
    uint64_t key = 0;
    check(mpnd_expose(handle(), region.handle(), &attr, &key));
    return {handle(), key};
  }

  Request put(Remote to, ConstBytes from, const mpnd_options& options = kPlain) {
    return start(mpnd_put, options, to.peer, to.key, to.offset, from.data(), from.size());
  }

  Request get(Remote from, Bytes into, const mpnd_options& options = kPlain) {
    return start(mpnd_get, options, from.peer, from.key, from.offset, into.data(), into.size());
  }

  Request atomic(Remote target, const mpnd_update& update, const mpnd_options& options = kPlain) {
    return start(mpnd_atomic, options, target.peer, target.key, target.offset, &update);
  }

  void fence(mpnd_peer peer = MPND_ANY_PEER) { check(mpnd_fence(handle(), peer)); }

  Request flush(mpnd_peer peer = MPND_ANY_PEER, const mpnd_options& options = kPlain) {
    return start(mpnd_flush, options, peer);
  }

  /// Null unless a completed access has mapped the region.
  [[nodiscard]] std::byte* mapped(Remote place) const {
    void* base = nullptr;
    const mpnd_status status = mpnd_mapped(handle(), place.peer, place.key, &base);
    if (status == MPND_ERR_UNAVAILABLE) return nullptr;
    check(status);
    return static_cast<std::byte*>(base) + place.offset;
  }

 private:
  explicit Endpoint(mpnd_endpoint handle) noexcept : handle_(handle) {}

  static bool accepted(mpnd_status status) {
    return status != MPND_ERR_RETRY && check(status) == MPND_OK;
  }

  bool probe(Match from, Timeout timeout, mpnd_event& event, mpnd_message* claimed) {
    return detail::in_time(mpnd_probe(handle(), from.peer, from.tag, from.ignore,
                                      detail::nanoseconds(timeout), &event, claimed));
  }

  /// With no options given it passes none, which is the library's fastest path.
  Request start(auto& call, const mpnd_options& options, auto... arguments) {
    mpnd_options sized = options;
    sized.size = sizeof sized;
    mpnd_request request = MPND_NO_REQUEST;
    check(call(handle(), arguments..., &options == &kPlain ? nullptr : &sized, &request));
    return {handle(), request};
  }

  Owned<mpnd_endpoint, mpnd_endpoint_close> handle_;
};

/// From a handler, at most once: runs handler `id` on the sender of `message`.
inline void reply(const mpnd_active& message, uint32_t id, uint64_t argument,
                  ConstBytes payload = {}) {
  check(mpnd_active_reply(&message, id, argument, payload.data(), payload.size()));
}

}  // namespace millpond
