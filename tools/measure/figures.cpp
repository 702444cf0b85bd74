#include "tools/measure/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "runtime/base/setting_value.hpp"

namespace measure {

Sampler::Sampler(Loop loop, double length) : loop_(std::move(loop)), length_(length) {
  if (length == 0) return;
  loop_(1);  // Connections and first touches say nothing of the count that will be needed.
  for (uint64_t before = 0; count_ > 2 * before;) {
    before = count_;
    sample();
  }
}

double Sampler::sample() {
  constexpr double kFastestGrowth = 16;
  const auto count = static_cast<double>(count_);
  const Stopwatch whole;
  const double seconds = loop_(count_);
  const double growth = std::min(length_ / whole.seconds(), kFastestGrowth);
  count_ = static_cast<uint64_t>(std::clamp(count * growth, 1.0, 1e12));
  return seconds / count;
}

Summary summarize(std::vector<double> figures) {
  std::ranges::sort(figures);
  const auto quantile = [&](double share) {
    const double position = share * static_cast<double>(figures.size() - 1);
    const auto below = static_cast<size_t>(position);
    return std::lerp(figures[below], figures[std::min(below + 1, figures.size() - 1)],
                     position - std::floor(position));
  };
  const double median = quantile(0.5);
  return {median, median != 0 ? (quantile(0.75) - quantile(0.25)) / 2 / median : 0, figures.size()};
}

std::string spell_figure(double figure) {
  const int magnitude =
      figure != 0 ? static_cast<int>(std::floor(std::log10(std::abs(figure)))) : 2;
  return fmt::format("{:.{}f}", figure, std::clamp(2 - magnitude, 0, 9));
}

std::string spell_size(uint64_t size) {
  return mpnd::spell_value({mpnd::ValueType::kSize}, size, {});
}

uint64_t parse_size(std::string_view text, uint64_t most) {
  const mpnd::ValueType type{mpnd::ValueType::kSize, 0, most};
  if (const auto size = mpnd::parse_value(type, mpnd::trimmed(text))) return *size;
  throw std::invalid_argument(
      fmt::format("--size {:?}: not accepted; use {}", text, mpnd::describe_type(type)));
}

double parse_seconds(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end == '\0' && seconds > 0 && seconds <= 3600) return seconds;
  throw std::invalid_argument(
      fmt::format("--seconds {}: not accepted; use a number above 0, up to 3600", text));
}

void flush_output() {
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  }
}

}  // namespace measure
