// The queue behind an mpnd_queue: events in nodes that never move, with room that grows on demand.
#pragma once

#include <millpond/event_queue.h>

#include <span>

#include "runtime/base/any_policy.hpp"
#include "runtime/base/handle_table.hpp"
#include "runtime/base/reservation.hpp"
#include "runtime/event_queue/linked_queue.hpp"
#include "runtime/event_queue/owned_queue.hpp"

namespace mpnd {

class EventQueue {
 public:
  /// Raises if the attributes make no sense, or memory is short.
  explicit EventQueue(const mpnd_queue_attributes& attributes);

  /// Sets room aside for one event, growing if need be. MPND_ERR_RETRY if full at the maximum.
  [[nodiscard]] mpnd_status reserve() noexcept {
    return try_reserve() ? MPND_OK : grow_and_reserve();
  }

  /// The same without growing.
  [[nodiscard]] bool try_reserve() noexcept {
    return events_.visit([](auto& events) { return events.reserve(); });
  }

  void unreserve() noexcept {
    events_.visit([](auto& events) { events.unreserve(); });
  }

  /// Uses a reservation.
  void post(const mpnd_event& event) noexcept {
    events_.visit([&](auto& events) { events.post(event); });
  }

  /// Posts without a reservation, and fails as reserve() does.
  [[nodiscard]] mpnd_status reserve_and_post(const mpnd_event& event) noexcept {
    return try_post(event) ? MPND_OK : grow_and_post(event);
  }

  /// Takes the oldest events, and returns how many. The rest of `taken` may be overwritten.
  [[nodiscard]] size_t take(std::span<mpnd_event> taken) noexcept {
    return events_.visit([&](auto& events) { return events.take(taken); });
  }

  [[nodiscard]] bool take(mpnd_event& event) noexcept { return take({&event, 1}) == 1; }

  /// Grows to at least `capacity`, or raises and changes nothing.
  void resize(size_t capacity);

  [[nodiscard]] mpnd_queue_info info() noexcept;

  /// The program's own reservations are counted, so that it cannot spend one that the library holds
  /// for an operation. Spending raises if it has none, and comes before post() or unreserve().
  [[nodiscard]] mpnd_status reserve_for_program() noexcept;
  void spend_program_reservation();

 private:
  template <class Policy>
  using Queue =
      std::conditional_t<Policy::kConcurrent, LinkedQueue<mpnd_event>, OwnedQueue<mpnd_event>>;
  template <class Policy>
  struct Events : Queue<Policy> {
    Events(Reservation& nodes, uint32_t capacity);
    Policy::template Word<size_t> for_program{0};
  };

  bool try_post(const mpnd_event& event) noexcept {
    return events_.visit([&](auto& events) { return events.try_post(event); });
  }
  [[gnu::cold]] mpnd_status grow_and_reserve() noexcept;
  [[gnu::cold]] mpnd_status grow_and_post(const mpnd_event& event) noexcept;
  mpnd_status grow_until(auto&& attempt) noexcept;

  size_t max_capacity_;
  Reservation nodes_;
  AnyPolicy<Events> events_;
};

extern constinit HandleTable<EventQueue, mpnd_queue> event_queues;

/// Null if the handle is null, stale or invented.
inline EventQueue* find_queue(mpnd_queue queue) noexcept { return event_queues.find(queue); }

}  // namespace mpnd
