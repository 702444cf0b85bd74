// Suspends a oneTBB task until an operation completes, so that its thread runs other tasks.
#pragma once

#include <millpond/request.h>
#include <oneapi/tbb/task.h>

#include <atomic>
#include <millpond/error.hpp>
#include <millpond/event_queue.hpp>
#include <utility>

namespace millpond {
namespace detail {

/// Where a completion and the task that waits for it meet. Whichever comes second resumes the task.
struct Meeting {
  static void complete(const mpnd_event* event) noexcept {
    Meeting& self = *static_cast<Meeting*>(event->context);
    self.event = *event;
    self.arrive();
  }

  /// The first to arrive must not touch the meeting again, for the task may run on and end it.
  void arrive() noexcept {
    if (half_met.exchange(true)) oneapi::tbb::task::resume(point);
  }

  mpnd_event event{};
  oneapi::tbb::task::suspend_point point{};
  std::atomic<bool> half_met{false};
};

}  // namespace detail

/// Calls `start(options)`, which starts one operation with those options and returns the call's
/// status, and suspends the calling task until that completes. The task may resume on another
/// thread. Throws if the operation does not start, or fails. A truncated receive does not throw:
/// its event has that status, and the true length.
///
/// The endpoint must be shared, and something else must make its progress: its progress thread
/// (MPND_ENDPOINT_PROGRESS_THREAD), or a thread in mpnd_progress_wait.
template <class Start>
mpnd_event await(Start&& start, mpnd_options options = {}) {
  detail::Meeting meeting;
  void* const context = std::exchange(options.context, &meeting);
  options.size = sizeof options;
  options.callback = &detail::Meeting::complete;
  options.flags &= ~uint64_t{MPND_ERRORS_ONLY};
  check(std::forward<Start>(start)(&std::as_const(options)));
  if (!meeting.half_met.load()) {
    oneapi::tbb::task::suspend([&](oneapi::tbb::task::suspend_point point) {
      meeting.point = point;
      meeting.arrive();
    });
  }
  meeting.event.context = context;
  const auto status = static_cast<mpnd_status>(meeting.event.status);
  if (status < 0 && status != MPND_ERR_TRUNCATED) throw Error(status, to_string(meeting.event));
  return meeting.event;
}

}  // namespace millpond
