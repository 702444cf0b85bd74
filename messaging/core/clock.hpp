// Nanoseconds since boot. Neither clock makes a system call.
#pragma once

#include <cstdint>
#include <ctime>

namespace mpnd {

inline constexpr uint64_t kMicrosecond = 1'000;
inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr uint64_t kSecond = 1'000'000'000;

inline uint64_t read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * kSecond + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t now() noexcept { return read_clock(CLOCK_MONOTONIC); }

/// A tenth of the cost. It moves in steps of 1 to 10 ms.
inline uint64_t coarse_now() noexcept { return read_clock(CLOCK_MONOTONIC_COARSE); }

inline timespec to_timespec(uint64_t nanoseconds) noexcept {
  return {static_cast<time_t>(nanoseconds / kSecond), static_cast<long>(nanoseconds % kSecond)};
}

}  // namespace mpnd
