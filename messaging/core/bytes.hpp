// Moving bytes that may be unaligned, or that a peer may be changing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace mpnd {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_at(const void* start, size_t length) noexcept {
  return {static_cast<const std::byte*>(start), length};
}

template <class T>
[[gnu::always_inline]] inline T load(const void* from) noexcept {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Returns the address after the value.
template <class T>
[[gnu::always_inline]] inline std::byte* store(std::byte* to, const T& value) noexcept {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

/// On some processors glibc gives up its string instruction for a copy that exceeds the L2 cache,
/// and then reads every line that it is about to overwrite. In shorter runs it does not.
inline constexpr size_t kLongestCopy = 256 << 10;

[[gnu::noinline]] inline void copy_in_runs(std::byte* to, Bytes from) noexcept {
  for (size_t done = 0; done < from.size(); done += kLongestCopy) {
    std::memcpy(to + done, &from[done], std::min(kLongestCopy, from.size() - done));
  }
}

inline constexpr size_t kTiny = 64;

/// As memcpy, but with no call for what is tiny, and null is fine for no bytes.
[[gnu::always_inline]] inline void copy_bytes(void* destination, Bytes from) noexcept {
  auto* to = static_cast<std::byte*>(destination);
  const size_t size = from.size();
  const auto both_ends = [&](size_t unit) __attribute__((always_inline)) {
    std::memcpy(to, from.data(), unit);
    std::memcpy(to + size - unit, from.data() + size - unit, unit);
  };
  if (size == 8) [[likely]] {
    std::memcpy(to, from.data(), 8);
  } else if (size > kLongestCopy) {
    copy_in_runs(to, from);
  } else if (size > kTiny) {
    std::memcpy(to, from.data(), size);
  } else if (size > 32) {
    both_ends(32);
  } else if (size > 16) {
    both_ends(16);
  } else if (size > 8) {
    both_ends(8);
  } else if (size >= 4) {
    both_ends(4);
  } else if (size > 0) {
    both_ends(1);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace mpnd
