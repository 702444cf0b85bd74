// A ring of cells from one writer to one reader, in memory that both have mapped.
//
// A frame starts with a word that holds its position, size and kind, so a small frame moves one
// cache line, and the reader polls nothing else. A long one runs on over the next cells, words and
// all. Rather than wrap, it runs into slack after the last cell.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd::shm {

inline constexpr size_t kCellSize = kCacheLine / 2;

struct alignas(kCellSize) Cell {
  /// The bytes after the word, which run on past the cell.
  [[nodiscard]] std::byte* frame() const noexcept {
    return reinterpret_cast<std::byte*>(const_cast<Cell*>(this)) + sizeof word;
  }

  Atomic<uint64_t> word;
  std::byte bytes[kCellSize - sizeof(uint64_t)];
};

/// Where the frame after this one may start.
enum class Follow {
  kNextLine,
  kClosely,  ///< In the next cell, if this one fits a cell: a burst then moves half as many lines.
};

struct FrameWord {
  static constexpr size_t kLongest = (1 << 14) - 1;

  /// The most that a frame takes, wherever it starts.
  static constexpr uint32_t cells_for(size_t size) {
    return static_cast<uint32_t>((sizeof(uint64_t) + size + kCellSize - 1) / kCellSize) + 1;
  }
  static constexpr FrameWord make(uint32_t position, uint8_t kind, size_t size, uint32_t cells) {
    return {uint64_t{cells} << 54 | uint64_t{size} << 40 | uint64_t{kind} << 32 |
            uint32_t{position + 1}};
  }

  [[nodiscard]] constexpr bool is_at(uint32_t position) const {
    return static_cast<uint32_t>(bits) == position + 1;
  }
  [[nodiscard]] constexpr uint8_t kind() const { return static_cast<uint8_t>(bits >> 32); }
  [[nodiscard]] constexpr size_t size() const { return bits >> 40 & kLongest; }
  [[nodiscard]] constexpr uint32_t cells() const { return static_cast<uint32_t>(bits >> 54); }

  uint64_t bits;
};

/// Positions count cells, and wrap.
struct RingView {
  [[nodiscard]] Cell& at(uint32_t position) const {
    Cell* cell = &cells[position & mask];
    if (cell == nullptr) __builtin_unreachable();  // Spares callers a test.
    return *cell;
  }
  [[nodiscard]] uint32_t count() const { return mask + 1; }

  Cell* cells = nullptr;
  uint32_t mask = 0;  ///< One less than a power of two.
  Atomic<uint32_t>* consumed = nullptr;
};

class RingWriter {
 public:
  /// It has no room until the first refresh().
  explicit RingWriter(RingView ring, uint32_t start = 0)
      : ring_(ring), head_(start), limit_(start) {}

  /// The first cell of the next frame, or null if the ring was too full at the last refresh().
  [[nodiscard]] Cell* reserve(size_t size) const noexcept {
    return stride_of(size) <= limit_ - head_ ? &ring_.at(head_) : nullptr;
  }

  /// Publishes the frame last reserved.
  [[gnu::always_inline]] void commit(uint8_t kind, size_t size, Follow follow) noexcept {
    const RingView ring = ring_;
    const uint32_t head = head_;
    const bool close = follow == Follow::kClosely && size <= sizeof(Cell::bytes);
    const uint32_t next = head_ = close ? head + 1 : (head + stride_of(size)) & ~1U;
    // Old payload where the reader will look next must not pass for a frame's word.
    Atomic<uint64_t>& following = ring.at(next).word;
    if (FrameWord{following.load(std::memory_order_relaxed)}.is_at(next)) [[unlikely]] {
      following.store(next, std::memory_order_relaxed);
    }
    // Release: pairs with the acquire in peek(), and makes the frame's bytes visible.
    ring.at(head).word.store(FrameWord::make(head, kind, size, next - head).bits,
                             std::memory_order_release);
    prefetch_after(ring, next, next - head, size);
  }

  /// Learns how far the reader has come. Returns whether that made room.
  bool refresh() noexcept {
    // Acquire: pairs with the release in publish(), and orders the reader's loads before our
    // stores.
    const uint32_t consumed = ring_.consumed->load(std::memory_order_acquire);
    const uint32_t limit = consumed + ring_.count();
    const bool possible = limit - limit_ <= head_ + ring_.count() - limit_;
    if (!possible || limit == limit_) return false;
    limit_ = limit;
    return true;
  }

  /// Whether, at the last refresh(), the reader was done with all before `position`.
  [[nodiscard]] bool passed(uint32_t position) const noexcept {
    return static_cast<int32_t>(limit_ - ring_.count() - position) >= 0;
  }

  [[nodiscard]] uint32_t head() const noexcept { return head_; }

 private:
  static constexpr size_t kSpacedFrom = 5 * kCacheLine - sizeof(FrameWord) + 1;

  /// The reader's processor fetches on past the end of a longer frame. A gap keeps it from taking
  /// the lines of the next while they are being written.
  [[nodiscard]] uint32_t stride_of(size_t size) const noexcept {
    return FrameWord::cells_for(size) + (size >= kSpacedFrom ? ring_.count() / 256 : 0);
  }

  /// Taking a line from the reader is the slow part of a write, so this starts on it early, on the
  /// guess that the next frames are like the last. It leaves the line that the reader polls.
  [[gnu::always_inline]] static void prefetch_after(RingView ring, uint32_t next, uint32_t stride,
                                                    size_t size) noexcept {
    const auto take = [&](uint32_t from, uint32_t until) __attribute__((always_inline)) {
      for (uint32_t cell = from; cell < until; cell += 2)
        __builtin_prefetch(&ring.at(next + cell), 1);
    };
    if (stride <= 2) {
      take(8, 10);
    } else if (size < kSpacedFrom) {
      const uint32_t skipped = stride == 4 ? 2 * stride : stride;
      take(skipped, skipped + stride);
    } else if (size >= 1536 && size <= 2176) {
      // The processor takes a shorter frame's lines at once by itself, and memcpy a longer one's.
      take(2, static_cast<uint32_t>(size / kCellSize));
    }
  }

  RingView ring_;
  uint32_t head_;
  uint32_t limit_;  ///< Cells before this position are free.
};

class RingReader {
 public:
  RingReader() = default;
  explicit RingReader(RingView ring, uint32_t start = 0)
      : ring_(ring), tail_(start), published_(start) {}

  /// The first cell of the next frame, or null. Its size is the writer's claim: check it.
  [[nodiscard]] const Cell* peek(FrameWord& word) const noexcept {
    const Cell& cell = ring_.at(tail_);
    // Acquire: pairs with the release in commit().
    word.bits = cell.word.load(std::memory_order_acquire);
    return word.is_at(tail_) ? &cell : nullptr;
  }

  void prefetch() const noexcept {
    constexpr uint32_t kLines = 12;
    for (uint32_t line = 1; line <= kLines; ++line) __builtin_prefetch(&ring_.at(tail_ + 2 * line));
  }

  /// Steps past a frame.
  void advance(FrameWord word) noexcept { tail_ += word.cells(); }
  void catch_up(const RingReader& copy) noexcept { tail_ = copy.tail_; }

  /// Whether it is time to publish(): once a quarter of the ring, so that a frame of up to three
  /// quarters never waits for room in an idle ring.
  [[nodiscard]] bool owes_count() const noexcept { return tail_ - published_ >= ring_.count() / 4; }

  void publish() noexcept {
    published_ = tail_;
    // Release: pairs with the acquire in refresh().
    ring_.consumed->store(tail_, std::memory_order_release);
  }

  [[nodiscard]] uint32_t tail() const noexcept { return tail_; }

 private:
  RingView ring_;
  uint32_t tail_ = 0;
  uint32_t published_ = 0;
};

}  // namespace mpnd::shm
