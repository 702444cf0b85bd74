// Checks on statuses that print the library's own explanation when they fail.
#pragma once

#include <gtest/gtest.h>
#include <millpond/settings.h>

#include <string_view>

namespace mpnd::test {

/// Passes if `status` is `expected`, and the last error mentions `cause`.
inline testing::AssertionResult has_status(mpnd_status status, mpnd_status expected,
                                           std::string_view cause = {}) {
  const std::string_view message = status < 0 ? mpnd_last_error() : "";
  if (status == expected && message.find(cause) != message.npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << mpnd_status_name(status) << " \"" << message << '"';
}

#define ASSERT_OK(call) ASSERT_TRUE(::mpnd::test::has_status(call, MPND_OK))
#define EXPECT_OK(call) EXPECT_TRUE(::mpnd::test::has_status(call, MPND_OK))
/// EXPECT_STATUS(call, status) or EXPECT_STATUS(call, status, "part of the message").
#define EXPECT_STATUS(...) EXPECT_TRUE(::mpnd::test::has_status(__VA_ARGS__))

/// Overrides a setting for as long as it lives.
class ScopedSetting {
 public:
  ScopedSetting(const char* name, const char* value) : name_(name) {
    EXPECT_OK(mpnd_setting_set(name, value));
  }
  ScopedSetting(const ScopedSetting&) = delete;
  ~ScopedSetting() { mpnd_setting_set(name_, nullptr); }

 private:
  const char* name_;
};

}  // namespace mpnd::test
