// An event queue, and reservations that are given up unless used. See event_queue.h.
#pragma once

#include <millpond/event_queue.h>

#include <millpond/error.hpp>
#include <optional>
#include <span>
#include <string>
#include <tuple>

namespace millpond {

class EventQueue {
 public:
  /// Room for one event. Its queue outlives it.
  class Reservation {
   public:
    void post(const mpnd_event& event) && {
      check(mpnd_queue_post_reserved(queue_.get(), &event));
      std::ignore = queue_.release();
    }

   private:
    friend EventQueue;
    explicit Reservation(mpnd_queue queue) noexcept : queue_(queue) {}

    Owned<mpnd_queue, mpnd_queue_unreserve> queue_;
  };

  explicit EventQueue(mpnd_queue_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    mpnd_queue created = nullptr;
    check(mpnd_queue_create(&attributes, &created));
    handle_.reset(created);
  }

  /// False if the queue is full at its maximum.
  [[nodiscard]] bool post(const mpnd_event& event) {
    return succeeded(mpnd_queue_post(handle(), &event), MPND_ERR_RETRY);
  }

  /// Nothing if the queue is full at its maximum.
  [[nodiscard]] std::optional<Reservation> reserve() {
    if (!succeeded(mpnd_queue_reserve(handle()), MPND_ERR_RETRY)) return std::nullopt;
    return Reservation(handle());
  }

  /// The oldest event, if there is one.
  [[nodiscard]] std::optional<mpnd_event> take() {
    mpnd_event event;
    if (!succeeded(mpnd_queue_take(handle(), &event), MPND_ERR_EMPTY)) return std::nullopt;
    return event;
  }

  /// Returns the part of `room` that now holds the oldest events.
  [[nodiscard]] std::span<mpnd_event> take(std::span<mpnd_event> room) {
    size_t taken = 0;
    succeeded(mpnd_queue_take_many(handle(), room.data(), room.size(), &taken), MPND_ERR_EMPTY);
    return room.first(taken);
  }

  void resize(size_t capacity) { check(mpnd_queue_resize(handle(), capacity)); }

  [[nodiscard]] mpnd_queue_info info() const {
    mpnd_queue_info result{};
    check(mpnd_queue_query(handle(), &result));
    return result;
  }

  [[nodiscard]] mpnd_queue handle() const noexcept { return handle_.get(); }

 private:
  /// Throws for any failure but the `ordinary` one.
  static bool succeeded(mpnd_status status, mpnd_status ordinary) {
    return status != ordinary && check(status) == MPND_OK;
  }

  Owned<mpnd_queue, mpnd_queue_destroy> handle_;
};

inline std::string to_string(const mpnd_event& event) {
  std::string text(mpnd_event_format(&event, nullptr, 0), '\0');
  mpnd_event_format(&event, text.data(), text.size() + 1);
  return text;
}

}  // namespace millpond
