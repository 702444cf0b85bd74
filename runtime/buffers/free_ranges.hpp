// Which offsets of an address range are not in use.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace mpnd {

/// Not thread-safe.
class FreeRanges {
 public:
  explicit FreeRanges(uint64_t size) { free_.emplace(0, size); }

  /// The lowest offset that is a multiple of `alignment`, a power of two, and has `size` free.
  std::optional<uint64_t> take(uint64_t size, uint64_t alignment);

  /// Undoes a take.
  void give_back(uint64_t offset, uint64_t size);

 private:
  std::map<uint64_t, uint64_t> free_;  ///< Start to end. No two touch.
};

}  // namespace mpnd
