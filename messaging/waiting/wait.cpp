#include "messaging/waiting/wait.hpp"

#include "messaging/core/clock.hpp"
#include "messaging/waiting/sleep.hpp"

namespace mpnd {
namespace {

/// A peer that has not answered by now may be waiting for this CPU.
constexpr uint64_t kYieldAfter = 20 * kMicrosecond;
/// A yield that takes longer has let another thread run...
constexpr uint64_t kYieldAlone = 1500;
/// ...and one that takes this long, a thread that does not yield back.
constexpr uint64_t kYieldToWorker = kMillisecond;
/// The scheduler often refuses a yield although others wait, so one quick return proves nothing.
constexpr unsigned kRememberCrowd = 16;
constexpr uint64_t kRememberWorker = 20 * kMillisecond;

/// Runs `body` with a shared endpoint's lock released.
template <class Body>
void unlocked(Endpoint& endpoint, Body&& body) noexcept {
  if (endpoint.sharing) endpoint.sharing->lock.unlock();
  body();
  if (endpoint.sharing) endpoint.sharing->lock.lock();
}

}  // namespace

void step_aside(Endpoint& endpoint) noexcept { unlocked(endpoint, std::this_thread::yield); }

void Waiter::let_others_in() noexcept { unlocked(endpoint_, relax_cpu); }

[[gnu::noinline]] bool Waiter::pause() {
  if (timeout_ == 0) return false;
  const uint64_t time = now();
  if (start_ == 0) start_ = time;
  if (time - start_ >= timeout_) return false;
  if (lull_start_ == 0 || work_at_lull_ != endpoint_.work) {
    work_at_lull_ = endpoint_.work;
    lull_start_ = time;
    resting_ = false;
  }
  const uint64_t lull = time - lull_start_;
  const Company& company = endpoint_.company;
  const bool wants_to_yield = lull >= kYieldAfter || company.crowded();
  if (lull >= endpoint_.settings.spin_ns || (wants_to_yield && time < company.busy_until)) {
    sleep(endpoint_, std::min(longest_sleep_, timeout_ - (time - start_)),
          std::exchange(resting_, true));
  } else if (wants_to_yield) {
    give_way(time);
  } else {
    let_others_in();
  }
  return true;
}

void Waiter::give_way(uint64_t time) noexcept {
  step_aside(endpoint_);
  const uint64_t after = now();
  Company& company = endpoint_.company;
  if (after - time > kYieldAlone) {
    company.crowded_yields = kRememberCrowd;
  } else if (company.crowded()) {
    --company.crowded_yields;
  }
  const bool was_long = after - time >= kYieldToWorker;
  if (std::exchange(company.last_yield_was_long, was_long) && was_long) {
    company.busy_until = after + kRememberWorker;
  }
}

}  // namespace mpnd
