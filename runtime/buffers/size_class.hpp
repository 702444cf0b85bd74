// The sizes that pooled buffers come in: each multiple of a cache line up to 512 bytes, and then
// four to a doubling, so that under a fifth of a large buffer is waste.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "runtime/base/atomics.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

/// From `page` bytes up, the class's size is a whole number of pages.
constexpr size_t size_class_of(size_t size, size_t page) {
  const size_t last_line =
      (size > page ? round_up(size, page) - 1 : size - (size != 0)) / kCacheLine;
  const size_t shift = std::bit_width(last_line | 4) - 3;
  return 4 * shift + (last_line >> shift);
}

constexpr size_t size_of_class(size_t size_class) {
  const size_t shift = std::max<size_t>(size_class / 4, 1) - 1;
  return ((size_class - 4 * shift + 1) << shift) * kCacheLine;
}

}  // namespace mpnd
