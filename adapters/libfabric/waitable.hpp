// What queues and counters share: making progress for their endpoints, and sleeping until then.
#pragma once

#include <rdma/fi_eq.h>

#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "adapters/libfabric/calls.hpp"

namespace mpnd::provider {

class Waitable {
 public:
  Waitable(fi_wait_obj kind, bool threaded);
  Waitable(const Waitable&) = delete;

  /// An endpoint is watched until it has been forgotten as many times.
  void watch(mpnd_endpoint endpoint);
  void forget(mpnd_endpoint endpoint) noexcept;

  /// Call after a change that progress did not make, which another thread may be waiting for.
  void wake() noexcept;

  /// fi_trywait: whether the program may now sleep on the descriptor.
  bool arm_for_program();

  /// fi_control.
  int control(int command, void* argument) const;

 protected:
  ~Waitable() = default;

  /// Call with the mutex held.
  void progress() {
    for (const Watched& watched : endpoints_) {
      const int work = mpnd_progress(watched.endpoint);
      if (work < 0) [[unlikely]] {
        report(static_cast<mpnd_status>(work));
      }
      if (work > 0) idle_rounds_ = 0;
    }
    // Most hosts only ever poll, and the peer that they wait for may need this CPU.
    if (++idle_rounds_ % kIdleRoundsPerYield == 0) std::this_thread::yield();
  }

  /// Makes progress until `done()`, which only looks, or the time-out. A negative one has no end.
  bool wait(int milliseconds, const std::function<bool()>& done);

  /// Whether the program has something to look at before it sleeps.
  virtual bool has_news() = 0;

  OptionalMutex mutex_;  ///< Guards the list of endpoints, and the state of the derived class.

 private:
  /// Tens of microseconds, beside which a yield that finds no other thread costs nothing.
  static constexpr unsigned kIdleRoundsPerYield = 2048;

  struct Descriptor {
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    ~Descriptor();

    int number = -1;
  };

  [[gnu::cold]] static void report(mpnd_status status);
  /// Whether any work from now on makes the descriptor readable.
  bool arm();

  struct Watched {
    mpnd_endpoint endpoint;
    size_t times;
  };

  std::vector<Watched> endpoints_;
  unsigned idle_rounds_ = 0;
  const fi_wait_obj kind_;
  Descriptor epoll_;  ///< Holds the bell, and each endpoint's descriptor.
  Descriptor bell_;
  std::atomic<bool> armed_{false};
  std::atomic<int> waiters_{0};
};

template <class Derived>
int control_waitable(fid* object, int command, void* argument) {
  return as<Derived>(object).control(command, argument);
}

/// fi_cq_strerror and fi_eq_strerror. A provider's error is an mpnd_status.
template <class Fid>
const char* describe_error(Fid*, int status, const void*, char* buffer, size_t size) noexcept {
  const char* name = mpnd_status_name(static_cast<mpnd_status>(status));
  if (buffer == nullptr || size == 0) return name;
  std::snprintf(buffer, size, "%s", name);
  return buffer;
}

}  // namespace mpnd::provider
