// A lock-free queue of small values, with room reserved ahead.
//
// All nodes that were ever used form one list, in the order in which they were posted:
//
//   oldest_ -> (taken, free for reuse) -> head_ -> (posted, not yet taken) -> last
//
// A producer unlinks the oldest node, fills it in private, and appends it with one
// compare-and-swap. A consumer copies values out, and then moves the head past them with one
// compare-and-swap, which also frees their nodes. No step leaves anything for another thread to
// wait for.
//
// Counting the room costs a producer a third compare-and-swap. So the queue does not count
// until its first reservation: before that, whoever can get a node has room.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/base/atomics.hpp"
#include "runtime/base/tagged_index.hpp"
#include "runtime/event_queue/stored_value.hpp"

namespace mpnd {

template <class Value>
class LinkedQueue {
 public:
  struct alignas(kCacheLine) Node {
    Atomic<TaggedIndex> link;  ///< The next node, or this one itself if it is the last.
    StoredValue<Concurrent, Value> value;
  };

  /// `nodes` is zeroed, outlives the queue, and always has one node more than the capacity.
  LinkedQueue(Node* nodes, uint32_t capacity, uint64_t first_position = 0) noexcept
      : nodes_(nodes),
        capacity_(capacity),
        oldest_(TaggedIndex(first_position, 0).with_mark(false)),
        tail_(TaggedIndex(first_position, 0)),
        head_(TaggedIndex(first_position, 0)) {
    nodes[0].link.store(TaggedIndex(first_position, 0), std::memory_order_relaxed);
  }

  /// Sets room aside for one value. False if the queue is full.
  [[nodiscard]] bool reserve() noexcept {
    for (;; give_way()) {
      uint64_t accepted = accepted_.load(std::memory_order_relaxed);
      if (accepted == kUncounted) [[unlikely]] {
        accepted = start_counting();
      }
      if (head_.load(std::memory_order_relaxed).distance_to(accepted) >= capacity()) [[unlikely]] {
        return false;
      }
      if (accepted_.compare_exchange_strong(accepted, accepted + 1, std::memory_order_relaxed))
          [[likely]] {
        return true;
      }
    }
  }

  void unreserve() noexcept { accepted_.fetch_sub(1, std::memory_order_relaxed); }

  /// Uses a reservation.
  void post(const Value& value) noexcept { append(claim_node</*Reserved=*/true>(), value); }

  /// Needs no reservation. False if the queue is full.
  [[nodiscard]] bool try_post(const Value& value) noexcept {
    uint32_t index = claim_node</*Reserved=*/false>();
    if (index == kReserveFirst) index = reserve() ? claim_node</*Reserved=*/true>() : kFull;
    if (index == kFull) return false;
    append(index, value);
    return true;
  }

  /// Takes the oldest values, and returns how many. The rest of `values` may be overwritten.
  [[nodiscard]] size_t take(std::span<Value> values) noexcept {
    for (;; give_way()) {
      TaggedIndex head = head_.load(std::memory_order_relaxed);
      TaggedIndex at = head;
      TaggedIndex next = head;
      size_t count = 0;
      for (; count < values.size(); ++count, at = next) {
        // Acquire: pairs with the release in append().
        next = link_of(at).load(std::memory_order_acquire);
        if (!next.follows(at)) break;
        nodes_[next.index()].value.read(values[count]);
      }
      if (count == 0) {
        if (next == head) return 0;
        continue;  // The node was reused, so the head has moved.
      }
      // Release: pairs with the acquire in claim_node(), and ends our reading of these nodes.
      if (head_.compare_exchange_strong(head, at, std::memory_order_release,
                                        std::memory_order_relaxed)) [[likely]] {
        return count;
      }
    }
  }

  /// Raises the capacity, once the nodes for it can be used.
  void extend(uint32_t capacity) noexcept {
    uint32_t old = capacity_.load(std::memory_order_relaxed);
    while (old < capacity &&
           !capacity_.compare_exchange_strong(old, capacity, std::memory_order_relaxed)) {
    }
  }

  [[nodiscard]] uint32_t capacity() const noexcept {
    return capacity_.load(std::memory_order_relaxed);
  }

  /// Values posted and not taken. Like reserved(), exact while no other thread is at work.
  [[nodiscard]] size_t size() const noexcept {
    const TaggedIndex head = head_.load(std::memory_order_relaxed);
    return std::max<int64_t>(head.distance_to(find_last().position()), 0);
  }

  [[nodiscard]] size_t reserved() const noexcept {
    const uint64_t accepted = accepted_.load(std::memory_order_relaxed);
    if (accepted == kUncounted) return 0;
    return std::max<int64_t>(find_last().distance_to(accepted), 0);
  }

 private:
  static constexpr uint64_t kUncounted = ~uint64_t{0};
  static constexpr uint32_t kUsedMark = TaggedIndex::kIndexLimit;
  /// What a claim without a reservation may give in place of an index.
  static constexpr uint32_t kFull = TaggedIndex::kIndexLimit;
  static constexpr uint32_t kReserveFirst = kFull + 1;

  Atomic<TaggedIndex>& link_of(TaggedIndex node) const noexcept {
    return nodes_[node.index()].link;
  }

  /// A node for the caller alone: a used one if any is free, which keeps the working set small.
  /// A reservation means that there is one or the other.
  template <bool Reserved>
  uint32_t claim_node() noexcept {
    for (;; give_way()) {
      TaggedIndex oldest = oldest_.load(std::memory_order_relaxed);
      if (!Reserved && oldest.marked()) return kReserveFirst;
      // Before the head, so that the two kinds of node are not missed at different moments.
      uint32_t used = used_.load(std::memory_order_relaxed);
      // Acquire: pairs with the release in take(), so that consumers are done with the node.
      const TaggedIndex head = head_.load(std::memory_order_acquire);
      if (oldest.distance_to(head.position()) > 0) [[likely]] {
        const uint32_t index = oldest.index();
        TaggedIndex next = link_of(oldest).load(std::memory_order_relaxed);
        if (!Reserved) next = next.with_mark(false);
        if (oldest_.compare_exchange_strong(oldest, next, std::memory_order_relaxed)) return index;
      } else if (!Reserved && (used & kUsedMark) != 0) {
        return kReserveFirst;
      } else if (const uint32_t index = used & ~kUsedMark; index <= capacity()) {
        if (used_.compare_exchange_strong(used, used + 1, std::memory_order_relaxed)) return index;
      } else if (!Reserved) {
        return kFull;
      }
    }
  }

  /// Marks both sources of nodes, which ends claims without a reservation, and counts those made.
  /// Several threads may do so at once: nothing is claimed until the first has set the count.
  [[gnu::cold, gnu::noinline]] uint64_t start_counting() noexcept {
    TaggedIndex oldest = oldest_.load(std::memory_order_relaxed);
    while (!oldest_.compare_exchange_strong(oldest, oldest.with_mark(true),
                                            std::memory_order_relaxed)) {
    }
    uint32_t used = used_.load(std::memory_order_relaxed);
    while (!used_.compare_exchange_strong(used, used | kUsedMark, std::memory_order_relaxed)) {
    }
    const uint64_t claimed = oldest.position() + (used & ~kUsedMark) - 1;
    uint64_t accepted = kUncounted;
    return accepted_.compare_exchange_strong(accepted, claimed, std::memory_order_relaxed)
               ? claimed
               : accepted;
  }

  void append(uint32_t index, const Value& value) noexcept {
    Node& node = nodes_[index];
    node.value.write(value);
    for (;; give_way()) {
      TaggedIndex last = find_last();
      const TaggedIndex added = last.then(index);
      node.link.store(added, std::memory_order_relaxed);
      // Release: pairs with the acquire in take(), and makes the value visible.
      if (link_of(last).compare_exchange_strong(last, added, std::memory_order_release,
                                                std::memory_order_relaxed)) [[likely]] {
        tail_.store(added, std::memory_order_relaxed);
        return;
      }
    }
  }

  /// A delayed producer can set the tail back, even to a node that has been reused since. The head
  /// is always in the list, so the search then starts again from there.
  TaggedIndex find_last() const noexcept {
    for (TaggedIndex at = tail_.load(std::memory_order_relaxed);;) {
      const TaggedIndex next = link_of(at).load(std::memory_order_relaxed);
      if (next == at) [[likely]] {
        return at;
      }
      at = next.follows(at) ? next : head_.load(std::memory_order_relaxed);
    }
  }

  Node* nodes_;
  Atomic<uint32_t> capacity_;
  /// The head's position, plus the values in the queue, plus the reservations; or kUncounted.
  alignas(kCacheLine) Atomic<uint64_t> accepted_{kUncounted};
  Atomic<TaggedIndex> oldest_;
  Atomic<TaggedIndex> tail_;  ///< Only a hint of the last node.
  Atomic<uint32_t> used_{1};  ///< Nodes from here on have never been touched.
  /// The node whose value was taken last. It stays in the list, which is thus never empty.
  alignas(kCacheLine) Atomic<TaggedIndex> head_;
};

}  // namespace mpnd
