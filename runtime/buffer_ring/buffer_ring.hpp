// Equal staging buffers in one area, claimed in rotation and released in any order.
#pragma once

#include <optional>
#include <span>

#include "runtime/base/slot_bitmap.hpp"
#include "runtime/base/status.hpp"
#include "runtime/buffer_ring/ring_layout.hpp"

namespace mpnd {

/// Never reads or writes its area, which may therefore be shared with a peer, or be a device's.
template <class Policy>
class BufferRing {
 public:
  /// `memory` outlives the ring. Raises unless the layout fits it.
  BufferRing(std::span<std::byte> memory, const RingLayout& layout)
      : area_(layout.area_in(memory)),
        layout_(layout),
        stride_(layout.stride()),
        slots_(layout.entries) {}

  /// The index of an entry that is now the caller's alone, or nothing if the ring is full.
  [[nodiscard]] std::optional<uint32_t> claim() noexcept { return slots_.claim(); }

  /// Checks `index`, so it may come straight from a peer.
  mpnd_status release(uint32_t index) noexcept {
    if (index >= slots_.count()) [[unlikely]] {
      return layout_.no_such_entry(index);
    }
    if (!slots_.release(index)) [[unlikely]] {
      return fail(MPND_ERR_NOT_HELD, "ring entry {} is not claimed; release each claim once",
                  index);
    }
    return MPND_OK;
  }

  /// Where the entry's prefix starts in the area.
  [[nodiscard]] size_t offset(uint32_t index) const noexcept { return index * stride_; }

  [[nodiscard]] std::span<std::byte> prefix(uint32_t index) const noexcept {
    return area_.subspan(offset(index), layout_.prefix);
  }
  [[nodiscard]] std::span<std::byte> header(uint32_t index) const noexcept {
    return area_.subspan(offset(index) + layout_.prefix, layout_.header);
  }
  [[nodiscard]] std::span<std::byte> payload(uint32_t index) const noexcept {
    return area_.subspan(offset(index) + layout_.prefix + layout_.header, layout_.payload);
  }

  [[nodiscard]] std::span<std::byte> area() const noexcept { return area_; }
  [[nodiscard]] const RingLayout& layout() const noexcept { return layout_; }
  /// How many entries are claimed. Takes time in proportion to the ring's size.
  [[nodiscard]] uint32_t held() const noexcept { return slots_.held(); }

 private:
  std::span<std::byte> area_;
  RingLayout layout_;
  size_t stride_;
  SlotBitmap<Policy> slots_;
};

}  // namespace mpnd
