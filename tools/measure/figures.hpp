// Timing a loop, and turning the times into figures.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace measure {

/// Repeats some work `count` times, and returns the seconds that the part to be timed took.
using Loop = std::function<double(uint64_t count)>;

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Unit {
  std::string_view name;
  bool is_rate = false;  ///< More is better.
  double scale = 1;

  /// The figure for `work`, in operations or bytes, that took `seconds`.
  [[nodiscard]] double figure(double work, double seconds) const {
    return scale * (is_rate ? work / seconds : seconds / work);
  }
};

inline constexpr Unit kNanoseconds{"ns", false, 1e9};
inline constexpr Unit kMicroseconds{"us", false, 1e6};
inline constexpr Unit kMilliseconds{"ms", false, 1e3};
inline constexpr Unit kMillionsPerSecond{"M/s", true, 1e-6};
inline constexpr Unit kGigabytesPerSecond{"GB/s", true, 1e-9};

/// Takes samples of a loop, and keeps its count such that each lasts about as long as asked.
class Sampler {
 public:
  /// Warms the loop up. With a `length` of 0 seconds, every sample is one repetition.
  Sampler(Loop loop, double length);

  /// The seconds that one repetition takes.
  double sample();

 private:
  Loop loop_;
  double length_;
  uint64_t count_ = 1;
};

struct Summary {
  double median;
  double spread;  ///< Half the interquartile range, as a share of the median.
  size_t samples;
};

/// `figures` is not empty.
Summary summarize(std::vector<double> figures);

/// Three significant digits or all of the whole ones, and never an exponent.
std::string spell_figure(double figure);

/// Such as "64K".
std::string spell_size(uint64_t size);

/// Reads a size as the settings do. Throws std::invalid_argument, which says what is accepted.
uint64_t parse_size(std::string_view text, uint64_t most);

/// The same for how long to sample.
double parse_seconds(const std::string& text);

/// Shows what has been printed so far. Throws if it cannot be written.
void flush_output();

}  // namespace measure
