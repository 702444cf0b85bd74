// How hard a test works, and how it checks a status.
//
// Most tests run in child processes, where the first failure is fatal. So these checks can be plain
// functions, which compile many times faster than GoogleTest's macros.
#pragma once

#include <millpond/millpond.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <source_location>
#include <string_view>

#include "tests/support/expect.hpp"

namespace mpnd::test {

using Where = std::source_location;
using Clock = std::chrono::steady_clock;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MILLPOND_TEST_SANITIZED 1
#elif defined(__has_feature)
#define MILLPOND_TEST_SANITIZED __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#else
#define MILLPOND_TEST_SANITIZED 0
#endif

inline constexpr bool kSanitized = MILLPOND_TEST_SANITIZED;
#define SKIP_IF_SANITIZED(reason) \
  if (kSanitized) GTEST_SKIP() << (reason)

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kMillisecond = 1'000'000;
/// How long a wait that must succeed is given.
inline constexpr uint64_t kPatience = 15'000 * kMillisecond;

inline const char* variable_or(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

/// Multiplies every count: below 1 for a slow machine, above for a long run.
inline double scale() {
  return std::strtod(variable_or("MILLPOND_TEST_SCALE", kSanitized ? "0.25" : "1"), nullptr);
}

inline size_t scaled(size_t count) {
  return std::max<size_t>(1, static_cast<size_t>(static_cast<double>(count) * scale()));
}

inline uint64_t seed() { return std::strtoull(variable_or("MILLPOND_TEST_SEED", "1"), nullptr, 0); }

inline void holds(bool condition, std::string_view otherwise, Where where = Where::current()) {
  if (!condition) ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << otherwise;
}

inline void equal(uint64_t value, uint64_t expected, Where where = Where::current()) {
  if (value == expected) return;
  holds(false, std::to_string(value) + " is not " + std::to_string(expected), where);
}

inline void at_most(uint64_t value, uint64_t bound, Where where = Where::current()) {
  if (value <= bound) return;
  holds(false, std::to_string(value) + " is over " + std::to_string(bound), where);
}

/// The process has used at most this much CPU time since `start`. The VM's times mean nothing.
inline void used_at_most(std::clock_t start, uint64_t milliseconds,
                         Where where = Where::current()) {
  if (std::getenv("MILLPOND_LAB") != nullptr) return;
  at_most((std::clock() - start) * 1000 / CLOCKS_PER_SEC, milliseconds, where);
}

/// The status is `expected`, and the last error mentions `cause`.
inline void is(mpnd_status status, mpnd_status expected, std::string_view cause = {},
               Where where = Where::current()) {
  if (status == expected && cause.empty()) return;
  const auto result = has_status(status, expected, cause);
  if (result) return;
  holds(false, result.message() + std::string(" is not ") + mpnd_status_name(expected), where);
}

inline void ok(mpnd_status status, Where where = Where::current()) {
  is(status, MPND_OK, {}, where);
}

/// Done or under way.
inline void started(mpnd_status status, Where where = Where::current()) {
  if (status != MPND_PENDING) ok(status, where);
}

/// Failed, for good and with an explanation, where the API does not say with which status.
inline void refused(mpnd_status status, Where where = Where::current()) {
  const bool failed = status < 0 && status != MPND_ERR_RETRY && status != MPND_ERR_TIMEOUT;
  holds(failed && *mpnd_last_error() != '\0', mpnd_status_name(status), where);
}

inline mpnd_status status_of(const mpnd_event& event) {
  return static_cast<mpnd_status>(event.status);
}

/// `options`, with its size filled in.
inline mpnd_options with(mpnd_options options) {
  options.size = sizeof options;
  return options;
}

}  // namespace mpnd::test
