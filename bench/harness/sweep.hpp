// The message sizes of a sweep, and how its streams are shaped.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "tools/measure/traffic.hpp"

namespace bench {

/// The last size before each change in how a message to a local peer travels.
inline constexpr auto kSwitches =
    std::to_array<uint64_t>({16, 48, 64, 112, 304, 4096, 8191, 8248, (64 << 10) - 1, 64 << 10});

/// Round sizes, odd ones, and those on either side of each switch.
inline std::vector<uint64_t> sweep_sizes() {
  std::vector<uint64_t> sizes{0,         1,       8,         100,      256,      500,
                              1000,      2001,    12'345,    16 << 10, 32 << 10, 100'003,
                              256 << 10, 1 << 20, 4'000'037, 16 << 20, 256 << 20};
  for (const uint64_t last : kSwitches) sizes.insert(sizes.end(), {last, last + 1});
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

/// Sizes on either side of a switch have the same.
constexpr size_t window_for(uint64_t size) {
  if (size > 16 << 20) return 2;
  return size > 5000 ? measure::kBandwidthWindow : measure::kRateWindow;
}

}  // namespace bench
