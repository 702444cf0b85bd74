// A first-in, first-out queue of slot indices, which takes a whole batch in one step.
//
// A batch is a chain of indices, and one cell of a ring names its first. The ring cannot overflow:
// it has a cell for every index, and an index is in the queue at most once.
#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "runtime/base/policy.hpp"
#include "runtime/base/tagged_index.hpp"

namespace mpnd {

template <class Policy>
class IndexQueue {
  static constexpr uint32_t kNone = TaggedIndex::kIndexLimit - 1;

 public:
  static constexpr uint32_t kMostIndices = TaggedIndex::kIndexLimit / 2;

  /// A chain that its producer is still building.
  struct Batch {
    uint32_t first = kNone;
    uint32_t last = kNone;
  };

  /// For indices below `count`.
  explicit IndexQueue(uint32_t count, uint64_t first_position = 0)
      : cells_(std::bit_ceil(count)),
        next_(count),
        mask_(cells_.size() - 1),
        tail_(first_position),
        head_(TaggedIndex(first_position, kNone)) {
    for (uint64_t back = 1; back <= cells_.size(); ++back) {
      const uint64_t position = first_position - back;
      cell_at(position).store(TaggedIndex(position, kNone), std::memory_order_relaxed);
    }
  }

  /// `index` is the caller's alone, and is not in the queue.
  void append(Batch& batch, uint32_t index) noexcept {
    next_[index].store(kNone, std::memory_order_relaxed);
    if (batch.last == kNone) {
      batch.first = index;
    } else {
      next_[batch.last].store(index, std::memory_order_relaxed);
    }
    batch.last = index;
  }

  /// The batch is not empty.
  void publish(Batch batch) noexcept {
    for (uint64_t position = tail_.load(std::memory_order_relaxed);;) {
      TaggedIndex cell = cell_at(position).load(std::memory_order_relaxed);
      if (Policy::kConcurrent && cell.distance_to(position) <= 0) [[unlikely]] {
        position = cell.position() + 1;  // The tail was behind.
        continue;
      }
      // Release: pairs with the acquire in pop(). Makes the chain visible, and what it stands for.
      if (cell_at(position).compare_exchange_strong(cell, TaggedIndex(position, batch.first),
                                                    std::memory_order_release,
                                                    std::memory_order_relaxed)) [[likely]] {
        tail_.store(position + 1, std::memory_order_relaxed);
        return;
      }
      give_way();
    }
  }

  [[nodiscard]] std::optional<uint32_t> pop() noexcept {
    for (;; give_way()) {
      TaggedIndex head = head_.load(std::memory_order_relaxed);
      // Acquire: pairs with the release in publish().
      const TaggedIndex cell = cell_at(head.position()).load(std::memory_order_acquire);
      const int64_t behind = cell.distance_to(head.position());
      if (behind > 0) return std::nullopt;
      if (Policy::kConcurrent && behind < 0) continue;  // The ring has lapped our copy of the head.
      const uint32_t index = head.index() == kNone ? cell.index() : head.index();
      const uint32_t next = next_[index].load(std::memory_order_relaxed);
      const TaggedIndex rest =
          next == kNone ? head.then(kNone) : TaggedIndex(head.position(), next);
      if (head_.compare_exchange_strong(head, rest, std::memory_order_relaxed)) [[likely]] {
        return index;
      }
    }
  }

 private:
  template <class T>
  using Word = Policy::template Word<T>;

  Word<TaggedIndex>& cell_at(uint64_t position) noexcept { return cells_[position & mask_]; }

  std::vector<Word<TaggedIndex>> cells_;
  std::vector<Word<uint32_t>> next_;  ///< For each index, the next in its batch.
  uint64_t mask_;
  Word<uint64_t> tail_;  ///< Only a hint: it may be behind.
  /// The oldest batch's position, and its next index once its first has been popped.
  Word<TaggedIndex> head_;
};

}  // namespace mpnd
