#include <millpond/request.h>

#include "messaging/api/call.hpp"
#include "messaging/core/clock.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/receive.hpp"
#include "messaging/protocol/transfer.hpp"
#include "messaging/waiting/wait.hpp"
#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {
namespace {

/// Other threads can fill a queue or a counter too, and wake nobody.
constexpr uint64_t kLookAgain = 10 * kMillisecond;

bool is_done(const Request& request) noexcept { return request.state == Request::State::kDone; }

[[noreturn]] void raise_stale(uint64_t handle) {
  raise(MPND_ERR_HANDLE, "the request {:#x} is stale or invented; collect each one once", handle);
}

[[gnu::always_inline]] inline Request& collectable(const Endpoint& endpoint, uint64_t handle) {
  Request* request = endpoint.requests.find(handle);
  if (request == nullptr) raise_stale(handle);
  if (request->has(Request::kDetached)) {
    raise(MPND_ERR_ARGUMENT, "this request reports to a queue, a counter or a callback instead");
  }
  return *request;
}

/// Whether it is done. Another thread may have collected it while we did not hold the lock.
[[gnu::always_inline]] inline bool settled(const Endpoint& endpoint, uint64_t handle) noexcept {
  const Request* request = endpoint.requests.find(handle);
  return request == nullptr || is_done(*request);
}

mpnd_status timed_out() noexcept {
  return fail_routinely(MPND_ERR_TIMEOUT,
                        "the time ran out; what was waited for is still under way");
}

mpnd_status wait_all(Endpoint& endpoint, std::span<mpnd_request> handles, uint64_t timeout,
                     mpnd_event* events) {
  mpnd_status first_failure = MPND_OK;
  const auto collect_at = [&](size_t index, Request& request) __attribute__((always_inline)) {
    if (events != nullptr) events[index] = request.event;
    if (request.event.status != MPND_OK && first_failure == MPND_OK) [[unlikely]] {
      first_failure = explain(endpoint, request);
    }
    endpoint.requests.put(std::exchange(handles[index], MPND_NO_REQUEST));
  };
  size_t next = 0;
  const auto all_collected = [&]() __attribute__((always_inline)) {
    const auto succeeded = [&](size_t position, const Request& request) {
      if (!is_done(request) || request.traits != 0 || request.event.status != MPND_OK) return false;
      if (events != nullptr) events[next + position] = request.event;
      return true;
    };
    for (;; ++next) {
      next += endpoint.requests.put_while(handles.subspan(next), succeeded);
      if (next == handles.size()) return true;
      if (handles[next] == MPND_NO_REQUEST) continue;
      Request& request = collectable(endpoint, handles[next]);
      if (!is_done(request)) return false;
      collect_at(next, request);
    }
  };
  if (wait(endpoint, timeout, all_collected)) return first_failure;
  for (; next < handles.size(); ++next) {
    if (handles[next] == MPND_NO_REQUEST) continue;
    if (Request& request = collectable(endpoint, handles[next]); is_done(request)) {
      collect_at(next, request);
    }
  }
  return timed_out();
}

[[gnu::noinline]] mpnd_status wait_slowly(mpnd_endpoint handle, mpnd_request request,
                                          uint64_t timeout, mpnd_event* event) noexcept {
  return with_endpoint(handle, [&](Endpoint& endpoint) {
    return request == MPND_NO_REQUEST ? MPND_OK : wait_for(endpoint, request, timeout, event);
  });
}

}  // namespace

Draft draft(Endpoint& endpoint, const Order& order) {
  check_memory(order.buffer, order.length);
  Draft request(endpoint,
                new_request(endpoint, order.operation, order.peer, order.buffer, order.length));
  request->event.tag = order.tag;
  apply_options(*request, order.options, order.request != nullptr);
  return request;
}

bool take_back(Endpoint& endpoint, Request& request, mpnd_status status) noexcept {
  if (request.state == Request::State::kPosted) {
    end_posted(endpoint, request, status);
  } else if (request.state == Request::State::kQueued) {
    end_awaited(endpoint, *endpoint.peers[request.event.peer], request, status);
  } else {
    return false;
  }
  return true;
}

mpnd_status wait_for(Endpoint& endpoint, uint64_t handle, uint64_t timeout, mpnd_event* event) {
  if (!is_done(collectable(endpoint, handle)) && timeout != 0) refuse_in_callback(endpoint);
  for (uint64_t troubled_since = 0;; step_aside(endpoint)) {
    try {
      if (!wait(endpoint, timeout, [&] { return settled(endpoint, handle); })) return timed_out();
      return collect(endpoint, collectable(endpoint, handle), event);
    } catch (...) {
      if (settled(endpoint, handle)) throw;
      const mpnd_status trouble = fail_with_current_exception();
      Request& request = *endpoint.requests.find(handle);
      // A full queue is no fault of this operation's, and another thread may empty it.
      if (trouble != MPND_ERR_RETRY && take_back(endpoint, request, trouble)) {
        if (event != nullptr) *event = request.event;
        endpoint.requests.put(handle);
        return trouble;
      }
      if (troubled_since == 0) troubled_since = now();
      if (now() - troubled_since >= timeout) return timed_out();
    }
  }
}

}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_test(mpnd_endpoint endpoint, mpnd_request request, mpnd_event* event) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    if (request == MPND_NO_REQUEST) return MPND_OK;
    if (!is_done(collectable(self, request)) && self.callbacks == 0) {
      if (guarded([&] { progress(self); }) != MPND_OK) [[unlikely]] {
        const mpnd_status status = wait_for(self, request, 0, event);
        return status == MPND_ERR_TIMEOUT ? MPND_PENDING : status;
      }
    }
    Request& found = collectable(self, request);
    return is_done(found) ? collect(self, found, event) : MPND_PENDING;
  });
}

mpnd_status mpnd_wait(mpnd_endpoint endpoint, mpnd_request request, uint64_t timeout,
                      mpnd_event* event) {
  if (Endpoint* self = unshared(endpoint)) [[likely]] {
    if (request == MPND_NO_REQUEST) return MPND_OK;
    Request* found = self->requests.find(request);
    if (found != nullptr && is_done(*found) && !found->has(Request::kDetached)) {
      return collect(*self, *found, event);
    }
  }
  return wait_slowly(endpoint, request, timeout, event);
}

mpnd_status mpnd_wait_any(mpnd_endpoint endpoint, size_t count, mpnd_request* requests,
                          uint64_t timeout, size_t* index, mpnd_event* event) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    size_t& found = required(index, "index") = count;
    if (count > 0) required(requests, "requests");
    const std::span handles(requests, count);
    if (std::ranges::none_of(handles, std::identity{})) {
      return fail(MPND_ERR_EMPTY, "there is no request to wait for");
    }
    std::optional<uint64_t> work_when_scanned;
    const auto any_done = [&] {
      // Only progress, or another thread, can have changed the answer.
      if (std::exchange(work_when_scanned, self.work) == self.work && !self.sharing) return false;
      const auto done = std::ranges::find_if(handles, [&](uint64_t handle) {
        return handle != MPND_NO_REQUEST && is_done(collectable(self, handle));
      });
      found = static_cast<size_t>(done - handles.begin());
      return found < count;
    };
    if (!wait(self, timeout, any_done)) return timed_out();
    return collect(self, collectable(self, std::exchange(handles[found], MPND_NO_REQUEST)), event);
  });
}

mpnd_status mpnd_wait_all(mpnd_endpoint endpoint, size_t count, mpnd_request* requests,
                          uint64_t timeout, mpnd_event* events) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    if (count > 0) required(requests, "requests");
    return wait_all(self, {requests, count}, timeout, events);
  });
}

mpnd_status mpnd_wait_queue(mpnd_endpoint endpoint, mpnd_queue queue, uint64_t timeout,
                            size_t capacity, mpnd_event* events, size_t* count) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    size_t& taken = required(count, "count") = 0;
    EventQueue& source = event_queues.at(queue, "queue");
    if (capacity == 0) raise(MPND_ERR_ARGUMENT, "there is room for no event");
    const std::span space(&required(events, "events"), capacity);
    const auto any_taken = [&] { return (taken = source.take(space)) > 0; };
    return wait(self, timeout, any_taken, kLookAgain) ? MPND_OK : timed_out();
  });
}

mpnd_status mpnd_wait_counter(mpnd_endpoint endpoint, const mpnd_counter* counter, uint64_t total,
                              uint64_t timeout) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    auto& counts = const_cast<mpnd_counter&>(required(counter, "counter"));
    const auto reached = [&] {
      // Acquire: pairs with the release in count().
      return std::atomic_ref(counts.done).load(std::memory_order_acquire) +
                 std::atomic_ref(counts.failed).load(std::memory_order_acquire) >=
             total;
    };
    return wait(self, timeout, reached, kLookAgain) ? MPND_OK : timed_out();
  });
}

mpnd_status mpnd_report_to(mpnd_endpoint endpoint, mpnd_request request, mpnd_queue queue,
                           void* context) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Request& found = collectable(self, request);
    add_listeners(found, {&event_queues.at(queue, "queue")});
    found.event.context = context;
    if (is_done(found)) {
      found.traits = Request::kHeard | Request::kDetached;  // All else has been seen to.
      finish(self, found);
    }
    return MPND_OK;
  });
}

mpnd_status mpnd_cancel(mpnd_endpoint endpoint, mpnd_request request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    Request* found = self.requests.find(request);
    if (found == nullptr && request != MPND_NO_REQUEST) raise_stale(request);
    if (found == nullptr || !take_back(self, *found, MPND_ERR_CANCELLED)) {
      return fail(MPND_ERR_BUSY, "too late to cancel: a message has matched it, or it has left");
    }
    run_callbacks(self);
    return MPND_OK;
  });
}

mpnd_status mpnd_find_receive(mpnd_endpoint endpoint, const void* context, mpnd_request* request) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    mpnd_request& result = required(request, "request") = MPND_NO_REQUEST;
    for (const Posted* posted : self.posted.all()) {
      const auto& receive = static_cast<const Request&>(*posted);
      if (receive.event.context != context) continue;
      result = receive.handle;
      return MPND_OK;
    }
    return fail(MPND_ERR_EMPTY, "no receive with that context is waiting for a message");
  });
}
