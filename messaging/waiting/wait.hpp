// Making progress until something is so: spinning at first, then giving way, then asleep.
#pragma once

#include "messaging/waiting/progress.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

class Waiter {
 public:
  Waiter(Endpoint& endpoint, uint64_t timeout, uint64_t longest_sleep)
      : endpoint_(endpoint), timeout_(timeout), longest_sleep_(longest_sleep) {}

  /// A round of progress, unless another thread sleeps for the endpoint and so will see any work.
  [[gnu::always_inline]] int poll() {
    const bool stood_in_for =
        endpoint_.sharing && endpoint_.sharing->asleep && !endpoint_.sharing->kicked;
    return stood_in_for ? 0 : progress(endpoint_, timeout_ != 0);
  }

  /// After a round of progress that was not enough: pauses if that is due. False once time is up.
  [[gnu::always_inline]] bool go_on(int work) {
    const bool restless = work == 0 && (timeout_ == 0 || resting_ || endpoint_.company.crowded());
    if (restless || ++rounds_ % kRoundsPerLook == 0) return pause();
    if (endpoint_.sharing) let_others_in();
    return true;
  }

 private:
  static constexpr unsigned kRoundsPerLook = 64;

  void let_others_in() noexcept;
  bool pause();
  void give_way(uint64_t time) noexcept;

  Endpoint& endpoint_;
  uint64_t timeout_;
  uint64_t longest_sleep_;
  uint64_t start_ = 0;
  uint64_t lull_start_ = 0;
  uint64_t work_at_lull_ = 0;
  unsigned rounds_ = 0;
  bool resting_ = false;  ///< It has slept in this lull.
};

/// Lets other threads run, and use the endpoint if it is shared.
void step_aside(Endpoint& endpoint) noexcept;

inline void refuse_in_callback(const Endpoint& endpoint) {
  if (endpoint.callbacks > 0) [[unlikely]] {
    raise(MPND_ERR_BUSY, "a callback or handler cannot wait, make progress or close");
  }
}

/// Whether `done()` came true in time. Raises if progress fails first.
template <class Done>
[[gnu::always_inline]] inline bool wait(Endpoint& endpoint, uint64_t timeout, Done&& done,
                                        uint64_t longest_sleep = MPND_FOREVER) {
  if (done()) return true;
  if (timeout == 0 && endpoint.callbacks > 0) return false;
  refuse_in_callback(endpoint);
  try {
    for (Waiter waiter(endpoint, timeout, longest_sleep);;) {
      const int work = waiter.poll();
      if (done()) return true;
      if (!waiter.go_on(work)) return done();
    }
  } catch (...) {
    if (!done()) throw;
    return true;
  }
}

}  // namespace mpnd
