#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {
namespace {

constexpr size_t kDefaultCapacity = 256;
constexpr size_t kDefaultMaxCapacity = size_t{1} << 20;
constexpr size_t kMostEvents = 16'000'000;
static_assert(kMostEvents < TaggedIndex::kIndexLimit);

constexpr size_t bytes_for(size_t capacity) { return (capacity + 1) * kCacheLine; }

size_t first_capacity(const mpnd_queue_attributes& attributes) {
  if (attributes.capacity != 0) return attributes.capacity;
  if (attributes.max_capacity == 0) return kDefaultCapacity;
  return std::min(kDefaultCapacity, attributes.max_capacity);
}

/// A maximum that the caller named is met or refused. The default shrinks to fit.
size_t max_capacity_of(const mpnd_queue_attributes& attributes) {
  const size_t capacity = first_capacity(attributes);
  const size_t needed = attributes.max_capacity != 0 ? attributes.max_capacity : capacity;
  if (needed > kMostEvents) {
    raise(MPND_ERR_RANGE, "a queue cannot hold {} events; the most is {}", needed, kMostEvents);
  }
  if (capacity > needed) {
    raise(MPND_ERR_RANGE, "capacity is {}, which is above max_capacity, {}", capacity, needed);
  }
  if (attributes.max_capacity != 0) return needed;
  return std::max(needed, std::min(kDefaultMaxCapacity, address_space_share() / kCacheLine));
}

template <class Node>
Node* committed_nodes(Reservation& nodes, size_t capacity) {
  static_assert(sizeof(Node) == kCacheLine);
  nodes.commit(bytes_for(capacity));
  return nodes.data<Node>();
}

}  // namespace

template <class Policy>
EventQueue::Events<Policy>::Events(Reservation& nodes, uint32_t capacity)
    : Queue<Policy>(committed_nodes<typename Events::Node>(nodes, capacity), capacity) {}

EventQueue::EventQueue(const mpnd_queue_attributes& attributes)
    : max_capacity_(max_capacity_of(attributes)),
      nodes_(bytes_for(max_capacity_)),
      events_(attributes.single_owner, nodes_, static_cast<uint32_t>(first_capacity(attributes))) {}

void EventQueue::resize(size_t capacity) {
  if (capacity > max_capacity_) {
    raise(MPND_ERR_RANGE, "the queue cannot grow to {} events; its max_capacity is {}", capacity,
          max_capacity_);
  }
  nodes_.commit(bytes_for(capacity));
  events_.visit([&](auto& events) { events.extend(capacity); });
}

mpnd_status EventQueue::grow_until(auto&& attempt) noexcept {
  return guarded([&] {
    for (;;) {
      // Read before the attempt, so that threads which find it full together grow it only once.
      const size_t capacity = events_.visit([](auto& events) { return events.capacity(); });
      if (attempt()) return MPND_OK;
      if (capacity == max_capacity_) {
        return fail(MPND_ERR_RETRY, "the event queue is full; take events, or raise max_capacity");
      }
      resize(std::min(2 * capacity, max_capacity_));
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
    return mpnd_queue_info{events.capacity(), max_capacity_, events.size(), events.reserved()};
  });
}

}  // namespace mpnd
