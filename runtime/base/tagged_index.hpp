// An index, with the position in a sequence at which it was used, in one word.
#pragma once

#include <cstdint>

namespace mpnd {

/// An index comes round again, but at another position, so an old value never passes for a new one
/// unless a thread sleeps through a multiple of 2^39 positions.
class TaggedIndex {
 public:
  static constexpr uint32_t kIndexLimit = 1U << 24;

  constexpr TaggedIndex() = default;
  /// The bit between the two fields, the mark, is set, so that zeroed memory is never one of these.
  constexpr TaggedIndex(uint64_t position, uint32_t index)
      : bits_(position << kPositionShift | kMark | index) {}

  [[nodiscard]] uint32_t index() const noexcept { return bits_ % kIndexLimit; }
  [[nodiscard]] uint64_t position() const noexcept { return bits_ >> kPositionShift; }

  [[nodiscard]] bool marked() const noexcept { return (bits_ & kMark) != 0; }
  [[nodiscard]] TaggedIndex with_mark(bool mark) const noexcept {
    TaggedIndex result;
    result.bits_ = mark ? bits_ | kMark : bits_ & ~kMark;
    return result;
  }

  /// Index `next`, at the position after this one.
  [[nodiscard]] TaggedIndex then(uint32_t next) const noexcept {
    TaggedIndex result;
    result.bits_ = (bits_ & ~uint64_t{kIndexLimit - 1}) + (uint64_t{1} << kPositionShift) + next;
    return result;
  }
  [[nodiscard]] bool follows(TaggedIndex other) const noexcept {
    return *this == other.then(index());
  }

  /// How far `later` is past this position, across a wrap too. Negative if it is behind.
  [[nodiscard]] int64_t distance_to(uint64_t later) const noexcept {
    return static_cast<int64_t>((later - position()) << kPositionShift) >> kPositionShift;
  }

  bool operator==(const TaggedIndex&) const = default;

 private:
  static constexpr uint64_t kMark = kIndexLimit;
  static constexpr int kPositionShift = 25;
  uint64_t bits_ = 0;
};

}  // namespace mpnd
