// How a request starts, completes, and tells the program.
#pragma once

#include <atomic>

#include "messaging/core/endpoint.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

[[noreturn]] void raise_no_requests(const Endpoint& endpoint);

/// Fills in a request that has just come from the pool, but for what describe() adds to its event.
[[gnu::always_inline]] inline Request& begin_request(OwnedPool<Request>::Slot slot,
                                                     const void* buffer, size_t length) noexcept {
  Request& request = *new (slot.object) Request;
  request.state = Request::State::kNew;
  request.traits = request.flags = 0;
  request.handle = slot.handle;
  request.event.capacity = length;
  request.event.context = nullptr;
  request.event.buffer = const_cast<void*>(buffer);
  return request;
}

inline Request& new_request(Endpoint& endpoint, mpnd_operation operation, mpnd_peer peer,
                            const void* buffer, size_t length) {
  const auto slot = endpoint.requests.get();
  if (slot.object == nullptr) raise_no_requests(endpoint);
  Request& request = begin_request(slot, buffer, length);
  request.event = {.buffer = request.event.buffer,
                   .length = length,
                   .capacity = length,
                   .peer = peer,
                   .operation = static_cast<uint8_t>(operation)};
  return request;
}

/// One that the library makes for itself, and that is freed when it completes.
inline Request& new_inner_request(Endpoint& endpoint, mpnd_operation operation, mpnd_peer peer,
                                  const void* buffer, size_t length) {
  Request& request = new_request(endpoint, operation, peer, buffer, length);
  request.traits = Request::kDetached;
  return request;
}

/// Takes back a new request, unheard of, if the call that made it raises.
class Draft {
 public:
  Draft(Endpoint& endpoint, Request& request) : endpoint_(endpoint), request_(&request) {}
  Draft(Draft&& other) noexcept : endpoint_(other.endpoint_), request_(&other.keep()) {}
  ~Draft() {
    if (request_ != nullptr) discard();
  }

  Request* operator->() const noexcept { return request_; }
  Request& operator*() const noexcept { return *request_; }
  Request& keep() noexcept { return *std::exchange(request_, nullptr); }

 private:
  void discard() noexcept;

  Endpoint& endpoint_;
  Request* request_;
};

/// Gives a request its listeners, for which room is reserved in their queue.
inline void set_listeners(Request& request, const Request::Listeners& listeners) noexcept {
  request.listeners = listeners;
  request.traits |= Request::kHeard | Request::kDetached;
}

/// The same, and reserves the room. Raises if there is none.
void add_listeners(Request& request, const Request::Listeners& listeners);

/// Keeps a request that is under way from telling its queue and its counter.
void silence(Request& request) noexcept;

/// Applies the program's options, if any. `collected`: it wants the request's handle.
void apply_options(Request& request, const mpnd_options* options, bool collected);

/// Makes the segments the request's memory.
void use_segments(Endpoint& endpoint, Request& request, const iovec* segments, size_t count);

/// Moves the request's memory to a message buffer of its own.
void use_copy(Request& request);

void finish(Endpoint& endpoint, Request& request) noexcept;

/// The request is in no list. It may be gone after this; no code of the program's runs.
[[gnu::always_inline]] inline void complete(Endpoint& endpoint, Request& request,
                                            mpnd_status status) noexcept {
  request.event.status = static_cast<int8_t>(status);
  request.state = Request::State::kDone;
  if (request.traits != 0) finish(endpoint, request);
}

inline void add_child(Request& parent, Request& child) noexcept {
  child.extras().parent = &parent;
  ++parent.extras().children;
}

/// Stops the parent, if there is one, waiting for `child`.
void leave_parent(Endpoint& endpoint, Request& child, mpnd_status status) noexcept;

/// Completes `parent` once it has no children, with the first failure or else `status`.
void gather(Endpoint& endpoint, Request& parent, mpnd_status status) noexcept;

inline void count(const Endpoint& endpoint, uint64_t& counter) noexcept {
  if (endpoint.sharing) {
    // Release: pairs with the acquire of whoever reads the counter, and makes the data visible.
    std::atomic_ref(counter).fetch_add(1, std::memory_order_release);
  } else {
    ++counter;
  }
}

/// Calls one of the program's functions, which cannot then wait.
template <class Call>
void call_program(Endpoint& endpoint, Call&& call) noexcept {
  ++endpoint.callbacks;
  if (guarded(call) != MPND_OK) [[unlikely]] {
    log(LogLevel::kWarn, "a callback or handler threw, which it must not: {}", mpnd_last_error());
  }
  --endpoint.callbacks;
}

/// Runs the callbacks that are due, unless inside one. Returns how many.
int run_callbacks(Endpoint& endpoint) noexcept;

/// Ends the call that started the operation with this handle, as request.h says.
mpnd_status hand_out(Endpoint& endpoint, uint64_t handle, mpnd_request* request) noexcept;

/// Sets the last error for an operation that failed, and returns its status.
[[gnu::cold]] mpnd_status explain(const Endpoint& endpoint, const Request& request) noexcept;

/// Frees a request that is done, and returns its status.
[[gnu::always_inline]] inline mpnd_status collect(Endpoint& endpoint, Request& request,
                                                  mpnd_event* event) noexcept {
  if (event != nullptr) *event = request.event;
  const mpnd_status status = request.event.status == MPND_OK ? MPND_OK : explain(endpoint, request);
  endpoint.requests.put(request.handle);
  return status;
}

}  // namespace mpnd
