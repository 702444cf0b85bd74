#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {

constinit HandleTable<EventQueue, mpnd_queue> event_queues;

namespace {

constexpr const char* kKind = "event queue";

template <class Use>
[[gnu::always_inline]] inline mpnd_status with_queue(mpnd_queue queue, Use&& use) noexcept {
  return guarded([&] { return use(event_queues.at(queue, kKind)); });
}

mpnd_status fail_empty() noexcept {
  return fail_routinely(MPND_ERR_EMPTY, "the event queue is empty");
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_queue_create(const mpnd_queue_attributes* attributes, mpnd_queue* queue) {
  return guarded([&] {
    mpnd_queue& result = required(queue, "queue") = nullptr;
    result = event_queues.add(std::make_unique<EventQueue>(read_attributes(attributes)), kKind);
  });
}

mpnd_status mpnd_queue_destroy(mpnd_queue queue) {
  return with_queue(queue, [&](EventQueue& events) {
    if (const size_t reserved = events.info().reserved; reserved != 0) {
      raise(MPND_ERR_BUSY, "the event queue has {} reservations; finish or cancel their work first",
            reserved);
    }
    event_queues.remove(queue, kKind);
  });
}

[[gnu::flatten]] mpnd_status mpnd_queue_post(mpnd_queue queue, const mpnd_event* event) {
  return with_queue(
      queue, [&](EventQueue& events) { return events.reserve_and_post(required(event, "event")); });
}

mpnd_status mpnd_queue_reserve(mpnd_queue queue) {
  return with_queue(queue, [](EventQueue& events) { return events.reserve_for_program(); });
}

mpnd_status mpnd_queue_post_reserved(mpnd_queue queue, const mpnd_event* event) {
  return with_queue(queue, [&](EventQueue& events) {
    required(event, "event");
    events.spend_program_reservation();
    events.post(*event);
  });
}

mpnd_status mpnd_queue_unreserve(mpnd_queue queue) {
  return with_queue(queue, [](EventQueue& events) {
    events.spend_program_reservation();
    events.unreserve();
  });
}

[[gnu::flatten]] mpnd_status mpnd_queue_take(mpnd_queue queue, mpnd_event* event) {
  return with_queue(queue, [&](EventQueue& events) {
    return events.take(required(event, "event")) ? MPND_OK : fail_empty();
  });
}

[[gnu::flatten]] mpnd_status mpnd_queue_take_many(mpnd_queue queue, mpnd_event* events,
                                                  size_t count, size_t* taken) {
  return with_queue(queue, [&](EventQueue& source) {
    size_t& result = required(taken, "taken");
    if (count == 0) raise(MPND_ERR_ARGUMENT, "count is 0; give room for at least one event");
    result = source.take({&required(events, "events"), count});
    return result != 0 ? MPND_OK : fail_empty();
  });
}

mpnd_status mpnd_queue_resize(mpnd_queue queue, size_t capacity) {
  return with_queue(queue, [&](EventQueue& events) { events.resize(capacity); });
}

mpnd_status mpnd_queue_query(mpnd_queue queue, mpnd_queue_info* info) {
  return with_queue(queue, [&](EventQueue& events) { required(info, "info") = events.info(); });
}
