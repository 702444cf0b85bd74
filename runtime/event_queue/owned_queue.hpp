// The queue for one thread at a time: a ring of nodes, which grows by splicing one in.
//
//   head_ -> (posted, not yet taken) -> tail_ -> (free) -> head_
//
// LinkedQueue without its atomics would relink a node for each value, which measures nearly twice
// the cost of a plain ring. Here a link is written only when the ring grows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/event_queue/stored_value.hpp"

namespace mpnd {

/// Has the interface of LinkedQueue, which describes it.
template <class Value>
class OwnedQueue {
 public:
  struct alignas(kCacheLine) Node {
    StoredValue<SingleOwner, Value> value;
    Node* next;
  };

  OwnedQueue(Node* nodes, uint32_t capacity) noexcept
      : head_(nodes), tail_(nodes), unused_(nodes + 1), capacity_(capacity), room_(capacity) {
    nodes->next = nodes;
  }

  [[nodiscard]] bool reserve() noexcept {
    if (room_ == 0) [[unlikely]] {
      return false;
    }
    --room_;
    return true;
  }

  void unreserve() noexcept { ++room_; }

  void post(const Value& value) noexcept {
    Node* const node = tail_;
    node->value.write(value);
    if (node->next == head_) [[unlikely]] {
      unused_->next = head_;
      node->next = unused_++;
    }
    tail_ = node->next;
  }

  [[nodiscard]] bool try_post(const Value& value) noexcept {
    if (!reserve()) return false;
    post(value);
    return true;
  }

  [[nodiscard]] size_t take(std::span<Value> values) noexcept {
    size_t count = 0;
    Node* node = head_;
    for (; count < values.size() && node != tail_; node = node->next)
      node->value.read(values[count++]);
    head_ = node;
    room_ += count;
    return count;
  }

  void extend(uint32_t capacity) noexcept {
    if (capacity <= capacity_) return;
    room_ += capacity - capacity_;
    capacity_ = capacity;
  }

  [[nodiscard]] uint32_t capacity() const noexcept { return capacity_; }

  /// Walks the values, as reserved() does, which spares post() and take() a counter.
  [[nodiscard]] size_t size() const noexcept {
    size_t count = 0;
    for (const Node* node = head_; node != tail_; node = node->next) ++count;
    return count;
  }

  [[nodiscard]] size_t reserved() const noexcept { return capacity_ - room_ - size(); }

 private:
  Node* head_;
  Node* tail_;    ///< The next to be filled. It is never the head of a queue that holds values.
  Node* unused_;  ///< Nodes from here on have never been touched.
  uint32_t capacity_;
  uint32_t room_;  ///< The capacity, less the values and the reservations.
};

}  // namespace mpnd
