// Where the entries of a buffer ring, and their parts, lie in its area.
#pragma once

#include <millpond/status.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/base/atomics.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

/// An entry starts on a cache line. Its prefix, header and payload follow with no gap between
/// them, so that one scatter entry covers all three.
struct RingLayout {
  static constexpr uint32_t kMaxEntries = 1U << 24;

  size_t prefix = 0;
  size_t header = 0;
  size_t payload = 0;
  uint32_t entries = 0;

  [[nodiscard]] constexpr size_t stride() const noexcept {
    return round_up(prefix + header + payload, kCacheLine);
  }

  /// The bytes that the ring needs. Raises if it has no entry, or a size overflows.
  [[nodiscard]] size_t area_size() const;

  /// The part of `memory` that the ring uses. Raises if that is misaligned or too small.
  [[nodiscard]] std::span<std::byte> area_in(std::span<std::byte> memory) const;

  /// The failure for an index that is out of range.
  [[gnu::cold]] mpnd_status no_such_entry(uint32_t index) const noexcept;
};

}  // namespace mpnd
