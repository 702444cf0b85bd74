#include "runtime/base/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

constinit std::atomic<LogLevel> threshold{LogLevel::kWarn};

constexpr size_t kLongestText = 1000;

}  // namespace

void set_log_level(LogLevel level) noexcept { threshold.store(level, std::memory_order_relaxed); }

void print_line(fmt::string_view label, fmt::string_view text) noexcept try {
  constexpr size_t kPrefix = 64;
  constexpr size_t kEscape = 4;
  std::array<char, kPrefix + kEscape * kLongestText + 1> line;
  char* end = fmt::format_to_n(line.data(), kPrefix, "millpond[{}] {}: ", getpid(), label).out;
  for (const char letter : std::string_view(text.data(), std::min(text.size(), kLongestText))) {
    const auto code = static_cast<unsigned char>(letter);
    end = code < ' ' || code == 0x7f ? fmt::format_to(end, "\\x{:02x}", code)
                                     : std::fill_n(end, 1, letter);
  }
  *end++ = '\n';
  // One write, so that the lines of many ranks do not mix.
  uninterrupted([&] { return write(STDERR_FILENO, line.data(), end - line.data()); });
} catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to say so.
}

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args) noexcept try {
  if (level > threshold.load(std::memory_order_relaxed)) return;
  constexpr std::array kLabels{"", "warning", "info", "debug"};
  std::array<char, kLongestText> text;
  const char* end = fmt::vformat_to_n(text.data(), text.size(), format, args).out;
  print_line(kLabels[static_cast<size_t>(level)],
             {text.data(), static_cast<size_t>(end - text.data())});
} catch (...) {
  print_line("warning", format);  // An argument could not be formatted, such as a null string.
}

}  // namespace mpnd
