// Receive buffers shared by many peers: an index queue over a bitmap of slots.
#pragma once

#include <millpond/receive_queue.h>

#include <span>
#include <vector>

#include "runtime/base/slot_bitmap.hpp"
#include "runtime/base/status.hpp"
#include "runtime/receive_queue/index_queue.hpp"

namespace mpnd {

struct ReceiveLimits {
  static constexpr uint32_t kMostSegments = 256;

  uint32_t depth = 0;
  uint32_t max_segments = 1;
  uint32_t low_water = 0;  ///< 0 for none.

  /// Itself, or raises if a limit is out of range.
  [[nodiscard]] const ReceiveLimits& checked() const {
    constexpr uint32_t kDeepest = IndexQueue<SingleOwner>::kMostIndices;
    if (depth == 0 || depth > kDeepest) {
      raise(MPND_ERR_RANGE, "a receive queue cannot have depth {}; use 1 to {}", depth, kDeepest);
    }
    if (max_segments > kMostSegments) {
      raise(MPND_ERR_RANGE, "max_segments is {}; the most is {}", max_segments, kMostSegments);
    }
    if (low_water > depth) {
      raise(MPND_ERR_RANGE, "low_water is {}, which is above the depth, {}", low_water, depth);
    }
    return *this;
  }
};

/// Callbacks are arguments of the calls that cause them, so a transport's are inlined. Each runs
/// last, and may use the queue.
template <class Policy>
class ReceiveQueue {
 public:
  struct Posted {
    size_t count;        ///< Also the index of the entry that was refused, if one was.
    mpnd_status status;  ///< Why it was.
  };

  explicit ReceiveQueue(const ReceiveLimits& limits, uint64_t first_position = 0)
      : limits_(limits.checked()),
        bitmap_(limits.depth),
        order_(limits.depth, first_position),
        slots_(limits.depth),
        segments_(size_t{limits.depth} * limits.max_segments) {}

  /// Posts the entries up to the first that is refused. If any, calls `doorbell(count)` once.
  Posted post(std::span<const mpnd_receive_entry> entries, auto&& doorbell) {
    typename IndexQueue<Policy>::Batch batch;
    size_t count = 0;
    for (; count < entries.size() && is_valid(entries[count]); ++count) {
      const std::optional<uint32_t> slot = bitmap_.claim();
      if (!slot) [[unlikely]] {
        break;
      }
      fill(*slot, entries[count]);
      order_.append(batch, *slot);
    }
    if (count > 0) [[likely]] {
      if (limits_.low_water != 0) level_.fetch_add(count, std::memory_order_relaxed);
      order_.publish(batch);
      doorbell(count);
    }
    // After the doorbell, whose own calls may overwrite the last error.
    return {count, count == entries.size() ? MPND_OK : refuse(entries[count], count)};
  }

  /// The oldest receive. Its scatter list stays valid until it is completed.
  [[nodiscard]] std::optional<mpnd_receive_entry> take() noexcept {
    const std::optional<uint32_t> index = order_.pop();
    if (!index) return std::nullopt;
    Slot& slot = slots_[*index];
    const mpnd_receive_entry entry{slot.context, segments_of(*index), slot.segment_count, *index};
    slot.taken.store(true, std::memory_order_relaxed);
    return entry;
  }

  /// Frees a taken slot, and gives its context. Checks `index`, so it may come from a device. Calls
  /// `running_low()` if this completion crosses the low-water mark.
  mpnd_status complete(uint32_t index, void*& context, auto&& running_low) {
    if (index >= limits_.depth) [[unlikely]] {
      return fail(MPND_ERR_RANGE, "there is no slot {} in a receive queue of depth {}", index,
                  limits_.depth);
    }
    Slot& slot = slots_[index];
    if (!slot.taken.load(std::memory_order_relaxed)) [[unlikely]] {
      return not_taken(index);
    }
    slot.taken.store(false, std::memory_order_relaxed);
    void* const posted = slot.context;
    // Of two completions that race, the bitmap refuses one.
    if (!bitmap_.release(index)) [[unlikely]] {
      return not_taken(index);
    }
    context = posted;
    if (limits_.low_water != 0 &&
        level_.fetch_sub(1, std::memory_order_relaxed) == limits_.low_water) {
      running_low();
    }
    return MPND_OK;
  }

  [[nodiscard]] const ReceiveLimits& limits() const noexcept { return limits_; }
  /// Receives posted and not completed. Takes time in proportion to the depth.
  [[nodiscard]] uint32_t held() const noexcept { return bitmap_.held(); }

 private:
  struct Slot {
    Plain<void*> context{nullptr};
    Plain<uint32_t> segment_count{0};
    Policy::template Word<bool> taken{false};
  };

  mpnd_segment* segments_of(uint32_t index) noexcept {
    return segments_.data() + size_t{index} * limits_.max_segments;
  }

  bool is_valid(const mpnd_receive_entry& entry) const noexcept {
    return entry.segment_count <= limits_.max_segments &&
           (entry.segments != nullptr || entry.segment_count == 0);
  }

  void fill(uint32_t index, const mpnd_receive_entry& entry) noexcept {
    slots_[index].context = entry.context;
    slots_[index].segment_count = entry.segment_count;
    mpnd_segment* segments = segments_of(index);
    for (uint32_t each = 0; each < entry.segment_count; ++each)
      segments[each] = entry.segments[each];
  }

  static mpnd_status not_taken(uint32_t index) noexcept {
    return fail(MPND_ERR_NOT_HELD, "receive slot {} is not taken; complete each take once", index);
  }

  [[gnu::cold, gnu::noinline]] mpnd_status refuse(const mpnd_receive_entry& entry,
                                                  size_t index) const noexcept {
    if (is_valid(entry)) {
      return fail(MPND_ERR_RETRY,
                  "entry {} of the batch found all {} receive slots held; complete some", index,
                  limits_.depth);
    }
    if (entry.segment_count > limits_.max_segments) {
      return fail(MPND_ERR_RANGE, "entry {} of the batch has {} segments; max_segments is {}",
                  index, entry.segment_count, limits_.max_segments);
    }
    return fail(MPND_ERR_ARGUMENT, "entry {} of the batch has a null scatter list", index);
  }

  ReceiveLimits limits_;
  SlotBitmap<Policy> bitmap_;
  IndexQueue<Policy> order_;
  std::vector<Slot> slots_;
  std::vector<mpnd_segment> segments_;
  /// Receives published and not completed. Kept only if there is a low-water mark.
  Policy::template Word<uint32_t> level_{0};
};

}  // namespace mpnd
