// Lines on standard error. By default only warnings, which are things the user must act on.
#pragma once

#include <fmt/core.h>

namespace mpnd {

/// In the order of MPND_LOG's choices.
enum class LogLevel { kOff, kWarn, kInfo, kDebug };

void set_log_level(LogLevel level) noexcept;

/// Writes one line whatever the level. Control characters in it are escaped.
void print_line(fmt::string_view label, fmt::string_view text) noexcept;

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args) noexcept;

template <class... Args>
[[gnu::cold, gnu::noinline]] void log(LogLevel level, fmt::format_string<Args...> format,
                                      Args... args) noexcept {
  write_log(level, format, fmt::make_format_args(args...));
}

}  // namespace mpnd
