// Frames too long for a ring wait in the endpoint's buffer ring, and a cell points to them.
#pragma once

#include <array>
#include <optional>

#include "runtime/base/policy.hpp"
#include "runtime/buffer_ring/buffer_ring.hpp"
#include "transport/shm/segment.hpp"

namespace mpnd::shm {

/// The prefix puts the payload of a streamed piece, after its 16-byte header, on a cache line.
/// It also keeps every payload more than a line past the start of a page, where buffers tend to be:
/// AMD's string copy is three times slower to a place in its page just past that of the source.
inline constexpr RingLayout kStagingLayout{
    .prefix = 112, .header = 16, .payload = 64 << 10, .entries = 16};
inline constexpr size_t kLongestStaged = kStagingLayout.header + kStagingLayout.payload;

/// The frame that stands in for a staged one.
struct StagedFrame {
  static constexpr uint8_t kKind = kTransportFrameKinds;

  uint32_t entry;
  uint32_t size;
  uint8_t kind;
};

class Staging {
 public:
  explicit Staging(Segment& segment);

  /// An entry for the next frame of `writer`. It comes back by itself once that frame is consumed.
  std::optional<uint32_t> claim(RingWriter& writer) noexcept;

  [[nodiscard]] std::span<std::byte> bytes(uint32_t entry) const {
    return {ring_.header(entry).data(), kLongestStaged};
  }

  [[nodiscard]] uint32_t held_by(const RingWriter& writer) const;

  /// For a writer that is going. Unless its reader has gone, its entries are never used again.
  void forget(const RingWriter& writer, bool reader_gone) noexcept;

  [[nodiscard]] uint64_t offset() const { return area_.offset; }

 private:
  /// A peer that has stopped leaves the rest to the others.
  static constexpr uint32_t kShare = kStagingLayout.entries / 2;

  struct Use {
    RingWriter* writer = nullptr;
    uint32_t end = 0;  ///< The position after the cell that points to the entry.
  };

  void reclaim() noexcept;

  Segment& segment_;
  Segment::Piece area_;
  bool backed_ = false;
  BufferRing<SingleOwner> ring_;
  std::array<Use, kStagingLayout.entries> uses_;
};

}  // namespace mpnd::shm
