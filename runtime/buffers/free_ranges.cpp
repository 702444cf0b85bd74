#include "runtime/buffers/free_ranges.hpp"

#include <iterator>

#include "runtime/base/system.hpp"

namespace mpnd {

std::optional<uint64_t> FreeRanges::take(uint64_t size, uint64_t alignment) {
  for (auto& [start, end] : free_) {
    const uint64_t offset = round_up(start, alignment);
    if (!within(offset, size, end)) continue;
    if (offset + size < end) free_.emplace(offset + size, end);
    end = offset;
    if (offset == start) free_.erase(offset);
    return offset;
  }
  return std::nullopt;
}

void FreeRanges::give_back(uint64_t offset, uint64_t size) {
  const auto merge_with_next = [&](auto range) {
    const auto next = std::next(range);
    if (next == free_.end() || next->first != range->second) return;
    range->second = next->second;
    free_.erase(next);
  };
  const auto range = free_.emplace(offset, offset + size).first;
  merge_with_next(range);
  if (range != free_.begin()) merge_with_next(std::prev(range));
}

}  // namespace mpnd
