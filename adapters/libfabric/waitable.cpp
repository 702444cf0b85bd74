#include "adapters/libfabric/waitable.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace mpnd::provider {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr std::chrono::microseconds kYieldAfter{20};
constexpr std::chrono::microseconds kSleepAfter{200};
/// One of several waiters may clear the bell before the others have heard it, so they only nap.
constexpr milliseconds kSharedNap{1};
constexpr milliseconds kLongestSleep{1000};

int checked_call(int result, const char* what) {
  if (result < 0) refuse(errno, what);
  return result;
}

void add_to_epoll(int epoll, int descriptor) {
  epoll_event event{.events = EPOLLIN};
  checked_call(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl failed");
}

}  // namespace

Waitable::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

Waitable::Waitable(fi_wait_obj kind, bool threaded) : mutex_(threaded), kind_(kind) {
  if (kind == FI_WAIT_NONE || kind == FI_WAIT_YIELD) return;
  if (kind != FI_WAIT_UNSPEC && kind != FI_WAIT_FD) {
    refuse(FI_ENOSYS, "a wait object is FI_WAIT_NONE, FI_WAIT_UNSPEC, FI_WAIT_FD or FI_WAIT_YIELD");
  }
  epoll_.number = checked_call(epoll_create1(EPOLL_CLOEXEC), "epoll_create1 failed");
  bell_.number = checked_call(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd failed");
  add_to_epoll(epoll_.number, bell_.number);
}

void Waitable::watch(mpnd_endpoint endpoint) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(endpoints_, endpoint, &Watched::endpoint);
  if (found != endpoints_.end()) return static_cast<void>(++found->times);
  endpoints_.reserve(endpoints_.size() + 1);
  if (epoll_.number >= 0) {
    int descriptor = -1;
    check(mpnd_endpoint_descriptor(endpoint, &descriptor));
    add_to_epoll(epoll_.number, descriptor);
  }
  endpoints_.push_back({endpoint, 1});
  wake();
}

void Waitable::forget(mpnd_endpoint endpoint) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(endpoints_, endpoint, &Watched::endpoint);
  if (found == endpoints_.end() || --found->times > 0) return;
  endpoints_.erase(found);
  int descriptor = -1;
  if (epoll_.number >= 0 && mpnd_endpoint_descriptor(endpoint, &descriptor) == MPND_OK) {
    epoll_ctl(epoll_.number, EPOLL_CTL_DEL, descriptor, nullptr);
  }
}

void Waitable::wake() noexcept {
  // Either this exchange sees the one in arm(), or that one sees this and so the caller's change.
  if (bell_.number >= 0 && armed_.exchange(false)) eventfd_write(bell_.number, 1);
}

bool Waitable::arm() {
  eventfd_t rings = 0;
  eventfd_read(bell_.number, &rings);
  armed_.exchange(true);
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(endpoints_, [](const Watched& watched) {
    return mpnd_endpoint_arm(watched.endpoint) != MPND_ERR_RETRY;
  });
}

bool Waitable::arm_for_program() {
  if (epoll_.number < 0) refuse(FI_EINVAL, "the object has no wait descriptor");
  const bool armed = arm();
  return !has_news() && armed;
}

bool Waitable::wait(int timeout, const std::function<bool()>& done) {
  const auto advance = [&] {
    const std::scoped_lock lock(mutex_);
    progress();
  };
  advance();
  if (done()) return true;
  if (timeout == 0) return false;
  ++waiters_;
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> leave(
      &waiters_, [](std::atomic<int>* waiters) { --*waiters; });
  const Clock::time_point start = Clock::now();
  const auto deadline = timeout < 0 ? Clock::time_point::max() : start + milliseconds(timeout);
  for (Clock::time_point now = start; now < deadline; now = Clock::now()) {
    if (now - start >= kSleepAfter && epoll_.number >= 0 && arm()) {
      if (done()) return true;  // With no progress, which would disarm the endpoints.
      const milliseconds nap = std::min(std::chrono::ceil<milliseconds>(deadline - now),
                                        waiters_ > 1 ? kSharedNap : kLongestSleep);
      pollfd watched{epoll_.number, POLLIN, 0};
      poll(&watched, 1, static_cast<int>(nap.count()));
    } else if (now - start >= kYieldAfter) {
      std::this_thread::yield();
    }
    advance();
    if (done()) return true;
  }
  return false;
}

int Waitable::control(int command, void* argument) const {
  switch (command) {
    case FI_GETWAITOBJ:
      required(static_cast<fi_wait_obj*>(argument)) = epoll_.number >= 0 ? FI_WAIT_FD : kind_;
      return 0;
    case FI_GETWAIT:
      if (epoll_.number < 0) return -FI_ENODATA;
      required(static_cast<int*>(argument)) = epoll_.number;
      return 0;
    default:
      return -FI_ENOSYS;
  }
}

void Waitable::report(mpnd_status status) {
  // A queue at its largest holds arrivals back, and the cure is the read that the caller is in.
  if (status != MPND_ERR_RETRY) check(status);
}

}  // namespace mpnd::provider
