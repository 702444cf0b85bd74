// Operations under way, and the buffers that takes yield. See request.h and handover.h.
#pragma once

#include <millpond/handover.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <millpond/error.hpp>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace millpond {

using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout kForever = Timeout::max();

namespace detail {

constexpr uint64_t nanoseconds(Timeout timeout) noexcept {
  return timeout == kForever ? MPND_FOREVER : std::max(timeout, Timeout::zero()).count();
}

/// False for a time-out. Throws for any other failure.
inline bool in_time(mpnd_status status) {
  return status != MPND_ERR_TIMEOUT && check(status) == MPND_OK;
}

}  // namespace detail

/// Destroying a request that is under way cancels it if it can, and waits for its end. So the
/// library never touches a buffer that was declared before its request and is now out of scope.
class [[nodiscard]] Request {
 public:
  Request() = default;
  Request(mpnd_endpoint endpoint, mpnd_request handle) noexcept
      : endpoint_(endpoint), handle_(handle) {}
  Request(Request&& other) noexcept
      : endpoint_(other.endpoint_),
        handle_(other.detach()),
        event_(std::exchange(other.event_, {})) {}
  Request& operator=(Request&& other) noexcept {
    if (this == &other) return *this;
    abandon();
    endpoint_ = other.endpoint_;
    handle_ = other.detach();
    event_ = std::exchange(other.event_, {});
    return *this;
  }
  ~Request() { abandon(); }

  /// Throws if the operation failed. event() then still describes it.
  const mpnd_event& wait() {
    static_cast<void>(wait_for(kForever));
    return event_;
  }

  /// Whether the operation has ended. Throws as wait() does.
  [[nodiscard]] bool wait_for(Timeout timeout) {
    if (!pending()) return true;
    event_.status = MPND_PENDING;
    const mpnd_status status = mpnd_wait(endpoint_, handle_, detail::nanoseconds(timeout), &event_);
    if (event_.status == MPND_PENDING) {
      event_.status = MPND_OK;
    } else {
      handle_ = MPND_NO_REQUEST;
    }
    return detail::in_time(status);
  }

  [[nodiscard]] bool test() { return wait_for(Timeout::zero()); }

  /// False if it is too late. Otherwise wait() throws MPND_ERR_CANCELLED.
  bool cancel() {
    const mpnd_status status = pending() ? mpnd_cancel(endpoint_, handle_) : MPND_ERR_BUSY;
    return status != MPND_ERR_BUSY && check(status) == MPND_OK;
  }

  /// Lets the operation go on. Call this at once if it reports to a queue, counter or callback.
  mpnd_request detach() noexcept { return std::exchange(handle_, MPND_NO_REQUEST); }

  /// Whether it is still to be collected.
  [[nodiscard]] bool pending() const noexcept { return handle_ != MPND_NO_REQUEST; }

  /// Zero until it is collected, and for an operation that finished in the call.
  [[nodiscard]] const mpnd_event& event() const noexcept { return event_; }

  /// Collects one of the pending requests, which are of one endpoint, and returns its index.
  /// Nothing if none is pending or the time runs out. Throws if that operation failed.
  friend std::optional<size_t> wait_any(std::span<Request> requests, Timeout timeout);

 protected:
  void abandon() noexcept {
    if (!pending()) return;
    mpnd_event event{};  // Not event_: a request whose address escapes cannot stay in registers.
    mpnd_cancel(endpoint_, handle_);
    mpnd_wait(endpoint_, detach(), MPND_FOREVER, &event);
    event_ = event;
  }

  mpnd_endpoint endpoint_ = nullptr;
  mpnd_request handle_ = MPND_NO_REQUEST;
  mpnd_event event_{};
};

inline std::optional<size_t> wait_any(std::span<Request> requests, Timeout timeout = kForever) {
  const auto first = std::ranges::find_if(requests, &Request::pending);
  if (first == requests.end()) return std::nullopt;
  std::vector<mpnd_request> handles(requests.size());
  std::ranges::transform(requests, handles.begin(), &Request::handle_);
  size_t index = requests.size();
  mpnd_event event{};
  const mpnd_status status = mpnd_wait_any(first->endpoint_, handles.size(), handles.data(),
                                           detail::nanoseconds(timeout), &index, &event);
  if (index < requests.size()) {
    requests[index].detach();
    requests[index].event_ = event;
  }
  return detail::in_time(status) ? std::optional(index) : std::nullopt;
}

/// Throws at the first that failed, and leaves those after it to be collected.
inline void wait_all(std::span<Request> requests) {
  for (Request& request : requests) request.wait();
}

/// A message in a buffer that a take yielded. Its endpoint outlives it. Any thread may destroy it.
class Taken {
 public:
  Taken() = default;
  Taken(mpnd_endpoint endpoint, const mpnd_event& event) noexcept
      : endpoint_(endpoint), event_(event) {}
  Taken(Taken&& other) noexcept
      : endpoint_(other.endpoint_), event_(std::exchange(other.event_, {})) {}
  Taken& operator=(Taken other) noexcept {
    std::swap(endpoint_, other.endpoint_);
    std::swap(event_, other.event_);
    return *this;
  }
  ~Taken() {
    if (event_.buffer != nullptr) mpnd_release(endpoint_, event_.buffer);
  }

  /// Leaves this empty, and the caller to release the buffer or give it on.
  [[nodiscard]] void* release() noexcept { return std::exchange(event_, {}).buffer; }

  [[nodiscard]] const mpnd_event& event() const noexcept { return event_; }
  [[nodiscard]] std::byte* data() const noexcept { return static_cast<std::byte*>(event_.buffer); }
  [[nodiscard]] size_t size() const noexcept { return event_.length; }
  [[nodiscard]] std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] std::byte* end() const noexcept { return data() + size(); }
  explicit operator bool() const noexcept { return event_.buffer != nullptr; }

 private:
  mpnd_endpoint endpoint_ = nullptr;
  mpnd_event event_{};
};

/// The request of a take. It releases a buffer that nobody has got from it.
class [[nodiscard]] TakeRequest : private Request {
 public:
  TakeRequest() = default;
  explicit TakeRequest(Request request) noexcept : Request(std::move(request)) {}
  TakeRequest(TakeRequest&&) noexcept = default;
  TakeRequest& operator=(TakeRequest other) noexcept {
    std::swap<Request>(*this, other);
    return *this;
  }
  ~TakeRequest() {
    abandon();
    const Taken unclaimed = yield();
  }

  using Request::cancel, Request::detach, Request::pending, Request::test, Request::wait_for;

  [[nodiscard]] Taken get() {
    wait();
    return yield();
  }

 private:
  Taken yield() noexcept {
    return event_.status == MPND_OK ? Taken(endpoint_, std::exchange(event_, {})) : Taken();
  }
};

}  // namespace millpond
