// What every call on an endpoint does first.
#pragma once

#include "messaging/protocol/completion.hpp"
#include "messaging/waiting/sleep.hpp"

namespace mpnd {

extern constinit EndpointTable endpoints;

/// For fast paths: the endpoint, if the handle is good and it needs no lock.
[[gnu::always_inline]] inline Endpoint* unshared(mpnd_endpoint handle) noexcept {
  Endpoint* endpoint = endpoints.find(handle);
  if (endpoint == nullptr || endpoint->sharing) [[unlikely]] {
    return nullptr;
  }
  return endpoint;
}

/// The sole use of an endpoint.
class Turn {
 public:
  explicit Turn(Endpoint& endpoint) : sharing_(endpoint.sharing.get()) {
    if (sharing_ == nullptr) return;
    sharing_->lock.lock();
    sharing_->calls.store(sharing_->calls.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    if (sharing_->asleep) kick(endpoint);
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    if (sharing_ != nullptr) sharing_->lock.unlock();
  }

 private:
  Sharing* sharing_;
};

/// Runs `body(endpoint)` as guarded() does.
template <class Body>
[[gnu::always_inline]] inline mpnd_status with_endpoint(mpnd_endpoint handle,
                                                        Body&& body) noexcept {
  return guarded([&]() __attribute__((always_inline)) {
    Endpoint& endpoint = endpoints.at(handle, "endpoint");
    const Turn turn(endpoint);
    return body(endpoint);
  });
}

[[gnu::always_inline]] inline bool is_memory(const void* buffer, size_t length) noexcept {
  if (buffer == nullptr) [[unlikely]] {
    return length == 0;
  }
  return length <= PTRDIFF_MAX;
}

inline void check_memory(const void* buffer, size_t length) {
  if (is_memory(buffer, length)) return;
  if (buffer == nullptr)
    raise(MPND_ERR_ARGUMENT, "the buffer is null, but its length is {}", length);
  raise(MPND_ERR_RANGE, "no buffer can have {} bytes", length);
}

/// For fast paths: whether the options ask for just these flags, and at most for a queue.
[[gnu::always_inline]] inline bool is_plain(const mpnd_options& options, uint64_t flags) noexcept {
  return options.size == sizeof options && options.flags == flags && options.counter == nullptr &&
         options.callback == nullptr;
}

/// An operation that the program asks for.
struct Order {
  mpnd_operation operation;
  mpnd_peer peer;
  uint64_t tag;
  const void* buffer;
  size_t length;
  const mpnd_options* options;
  mpnd_request* request;
};

/// Checks the order, and makes its request.
Draft draft(Endpoint& endpoint, const Order& order);

/// Says that the operation finished in the call.
inline mpnd_status finished(mpnd_request* request) noexcept {
  if (request != nullptr) *request = MPND_NO_REQUEST;
  return MPND_OK;
}

/// Waits for an operation that the program is to collect, and collects it. If progress fails, so
/// does the operation, unless it is too late to take it back.
mpnd_status wait_for(Endpoint& endpoint, uint64_t handle, uint64_t timeout, mpnd_event* event);

/// Completes the request with `status`, unless a message has matched it or it has left.
bool take_back(Endpoint& endpoint, Request& request, mpnd_status status) noexcept;

}  // namespace mpnd
