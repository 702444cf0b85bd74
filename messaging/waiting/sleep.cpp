#include "messaging/waiting/sleep.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "messaging/core/clock.hpp"
#include "messaging/protocol/completion.hpp"
#include "messaging/protocol/routes.hpp"
#include "messaging/waiting/progress.hpp"

namespace mpnd {
namespace {

constexpr uint64_t kFirstNap = kMillisecond;
/// Where no wake-up can be relied on, this bounds the delay and costs a thousandth of a CPU.
constexpr uint64_t kLaterNap = 20 * kMillisecond;

/// Returns how long a sleep may last: 0 if there was work, or may be.
uint64_t arm(Endpoint& endpoint, bool thorough) {
  // A tick empties the descriptor, which it must not do once peers may be waking us through it.
  want_tick(endpoint);
  if (progress(endpoint) > 0 || rescue_all(endpoint) > 0) return 0;
  const Rest rest = endpoint.shm.arm(thorough);
  // Room that peers made before they could see our request for a wake-up must be found now.
  if (rest == Rest::kNone || rescue_all(endpoint) > 0) return 0;
  uint64_t longest = rest == Rest::kSleep ? MPND_FOREVER : thorough ? kLaterNap : kFirstNap;
  if (endpoint.network) longest = std::min(longest, endpoint.network->arm());
  if (const uint64_t timeout = endpoint.settings.peer_timeout_ns) {
    longest = std::min(longest, std::max(timeout / 8, kMillisecond));
  }
  return longest;
}

std::array<int, 2> network_descriptors(const Endpoint& endpoint) noexcept {
  if (endpoint.network) return endpoint.network->descriptors();
  return {endpoint.door ? endpoint.door->listener.descriptor() : -1, -1};
}

/// Sleeps with a shared endpoint's lock released.
void doze(Endpoint& endpoint, int descriptor, uint64_t longest) noexcept {
  const auto [lifelines, device] = network_descriptors(endpoint);
  std::array<pollfd, 4> watched{{{device, POLLIN, 0},
                                 {lifelines, POLLIN, 0},
                                 {descriptor, POLLIN, 0},
                                 {endpoint.kick.get(), POLLIN, 0}}};
  const timespec timeout = to_timespec(longest);
  Sharing* sharing = endpoint.sharing.get();
  if (sharing != nullptr) {
    sharing->asleep = true;
    sharing->lock.unlock();
  }
  const bool woken = ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0;
  if (sharing != nullptr) {
    sharing->lock.lock();
    sharing->asleep = false;
    eventfd_t ignored = 0;
    if (std::exchange(sharing->kicked, false)) eventfd_read(endpoint.kick.get(), &ignored);
    sharing->woken.notify_all();
  }
  if (woken && watched[0].revents != 0) endpoint.network->stir();
}

void set_alarm(const Endpoint& endpoint, uint64_t delay) noexcept {
  const itimerspec once{.it_value = to_timespec(delay == MPND_FOREVER ? 0 : delay)};
  timerfd_settime(endpoint.alarm.get(), 0, &once, nullptr);
}

}  // namespace

void sleep(Endpoint& endpoint, uint64_t longest, bool thorough) {
  Sharing* sharing = endpoint.sharing.get();
  if (sharing != nullptr && sharing->asleep) {
    sharing->woken.wait_for(sharing->lock, std::chrono::nanoseconds(std::min(longest, kSecond)));
    return;
  }
  longest = std::min(longest, arm(endpoint, thorough));
  if (longest > 0) {
    ++endpoint.statistics.sleeps;
    doze(endpoint, endpoint.shm.descriptor(), longest);
    want_tick(endpoint);
  }
  endpoint.shm.disarm();
}

void kick(Endpoint& endpoint) noexcept {
  if (!std::exchange(endpoint.sharing->kicked, true)) eventfd_write(endpoint.kick.get(), 1);
}

int outside_descriptor(Endpoint& endpoint) {
  if (endpoint.outside) return endpoint.outside->descriptor();
  Epoll outside;
  endpoint.alarm = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create"};
  watch_from_outside(outside, std::array{endpoint.shm.descriptor(), endpoint.alarm.get()});
  watch_from_outside(outside, network_descriptors(endpoint));
  return endpoint.outside.emplace(std::move(outside)).descriptor();
}

bool arm_outside(Endpoint& endpoint) {
  outside_descriptor(endpoint);
  // Since the caller last looked, another thread may have done what it is waiting for.
  Sharing* sharing = endpoint.sharing.get();
  if (sharing != nullptr && std::exchange(sharing->work_at_arm, endpoint.work) != endpoint.work) {
    return false;
  }
  const uint64_t longest = arm(endpoint, true);
  if (longest == 0) {
    endpoint.shm.disarm();
    return false;
  }
  set_alarm(endpoint, longest);
  endpoint.armed_outside = true;
  want_tick(endpoint);
  return true;
}

void sleep_with_outside(Endpoint& endpoint) noexcept {
  if (endpoint.outside && endpoint.armed_outside && !endpoint.sharing->asleep) {
    doze(endpoint, endpoint.outside->descriptor(), MPND_FOREVER);
  }
}

void disarm_outside(Endpoint& endpoint) noexcept {
  endpoint.armed_outside = false;
  endpoint.shm.disarm();
  // Another thread may be about to do the work that the one on the descriptor is waiting for.
  if (endpoint.sharing) set_alarm(endpoint, 1);
}

}  // namespace mpnd
