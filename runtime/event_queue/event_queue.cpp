#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {
namespace {

constexpr size_t kDefaultCapacity = 256;
constexpr size_t kDefaultMaxCapacity = size_t{1} << 20;
constexpr size_t kMostEvents = 16'000'000;
static_assert(kMostEvents < TaggedIndex::kIndexLimit);

constexpr size_t bytes_for(size_t capacity) { return (capacity + 1) * kCacheLine; }
size_t max_capacity_of(const NodeSpace& space) { return space.size() / kCacheLine - 1; }

size_t first_capacity(const mpnd_queue_attributes& attributes) {
  if (attributes.capacity != 0) return attributes.capacity;
  if (attributes.max_capacity == 0) return kDefaultCapacity;
  return std::min(kDefaultCapacity, attributes.max_capacity);
}

/// A maximum that the caller named is met or refused. The default shrinks to fit.
NodeSpace reserve_space(const mpnd_queue_attributes& attributes) {
  const size_t capacity = first_capacity(attributes);
  const size_t needed = attributes.max_capacity != 0 ? attributes.max_capacity : capacity;
  if (needed > kMostEvents) {
    raise(MPND_ERR_RANGE, "a queue cannot hold {} events; the most is {}", needed, kMostEvents);
  }
  if (capacity > needed) {
    raise(MPND_ERR_RANGE, "capacity is {}, which is above max_capacity, {}", capacity, needed);
  }
  const size_t wanted =
      attributes.max_capacity != 0 ? needed : std::max(needed, kDefaultMaxCapacity);
  return {bytes_for(wanted), bytes_for(needed)};
}

template <class Node>
Node* committed_nodes(const NodeSpace& space, size_t capacity) {
  static_assert(sizeof(Node) == kCacheLine);
  space.commit(bytes_for(capacity));
  return static_cast<Node*>(space.data());
}

}  // namespace

template <class Policy>
EventQueue::Events<Policy>::Events(const NodeSpace& space, uint32_t capacity)
    : Queue<Policy>(committed_nodes<typename Events::Node>(space, capacity), capacity) {}

EventQueue::EventQueue(const mpnd_queue_attributes& attributes)
    : space_(reserve_space(attributes)),
      events_(attributes.single_owner, space_, static_cast<uint32_t>(first_capacity(attributes))) {}

void EventQueue::resize(size_t capacity) {
  if (capacity > max_capacity_of(space_)) {
    raise(MPND_ERR_RANGE, "the queue cannot grow to {} events; its max_capacity is {}", capacity,
          max_capacity_of(space_));
  }
  space_.commit(bytes_for(capacity));
  events_.visit([&](auto& events) { events.extend(capacity); });
}

mpnd_status EventQueue::grow_until(auto&& attempt) noexcept {
  return guarded([&] {
    const size_t most = max_capacity_of(space_);
    for (;;) {
      // Read before the attempt, so that threads which find it full together grow it only once.
      const size_t capacity = events_.visit([](auto& events) { return events.capacity(); });
      if (attempt()) return MPND_OK;
      if (capacity == most) {
        return fail(MPND_ERR_RETRY, "the event queue is full; take events, or raise max_capacity");
      }
      resize(std::min(2 * capacity, most));
    }
  });
}

mpnd_status EventQueue::grow_and_reserve() noexcept {
  return grow_until([&] { return try_reserve(); });
}

mpnd_status EventQueue::grow_and_post(const mpnd_event& event) noexcept {
  return grow_until([&] { return try_post(event); });
}

mpnd_status EventQueue::reserve_for_program() noexcept {
  const mpnd_status status = reserve();
  if (status == MPND_OK) {
    events_.visit([](auto& events) { events.for_program.fetch_add(1, std::memory_order_relaxed); });
  }
  return status;
}

void EventQueue::spend_program_reservation() {
  events_.visit([](auto& events) {
    size_t count = events.for_program.load(std::memory_order_relaxed);
    do {
      if (count == 0)
        raise(MPND_ERR_NOT_HELD, "no room is reserved; call mpnd_queue_reserve first");
    } while (
        !events.for_program.compare_exchange_strong(count, count - 1, std::memory_order_relaxed));
  });
}

mpnd_queue_info EventQueue::info() noexcept {
  return events_.visit([&](auto& events) {
    return mpnd_queue_info{events.capacity(), max_capacity_of(space_), events.size(),
                           events.reserved()};
  });
}

}  // namespace mpnd
