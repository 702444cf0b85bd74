// What an endpoint needs only if several threads use it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// A recursive lock that spins at first. Waiters take it for every poll, and a mutex would put
/// whoever lost that race to sleep for far longer than a message takes.
class TurnLock {
 public:
  void lock() noexcept {
    const std::thread::id self = std::this_thread::get_id();
    if (owner_.load(std::memory_order_relaxed) != self) {
      for (unsigned tries = 0; !try_take(self); ++tries) back_off(tries);
    }
    ++depth_;
  }

  void unlock() noexcept {
    if (--depth_ == 0) owner_.store({}, std::memory_order_release);
  }

 private:
  bool try_take(std::thread::id self) noexcept {
    std::thread::id nobody;
    return owner_.load(std::memory_order_relaxed) == nobody &&
           owner_.compare_exchange_weak(nobody, self, std::memory_order_acquire);
  }

  static void back_off(unsigned tries) noexcept {
    if (tries < 128) return relax_cpu();
    if (tries < 160) return std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  std::atomic<std::thread::id> owner_;
  unsigned depth_ = 0;
};

struct Sharing {
  TurnLock lock;
  std::atomic<uint64_t> calls{0};  ///< Lets the progress thread see that the program is active.
  bool asleep = false;             ///< One waiter sleeps on the descriptors, with the lock free...
  bool kicked = false;
  std::condition_variable_any woken;  ///< ...and the others on this.
  uint64_t work_at_arm = 0;  ///< The endpoint's `work` when the program last tried to arm it.
  std::atomic<bool> stopping{false};
  std::thread progress_thread;
};

}  // namespace mpnd
