// What this process uses, as the kernel counts it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

#include "bench/harness/harness.hpp"

namespace bench {

inline constexpr Unit kMebibytes{"MiB"};

/// The field `name`, such as "VmHWM:", of a file in /proc that counts in kB.
inline double mebibytes(const char* file, const std::string& name) {
  std::ifstream fields(file);
  for (std::string word; fields >> word;) {
    if (double kibibytes = 0; word == name && fields >> kibibytes) return kibibytes / 1024;
  }
  throw std::runtime_error(std::string(file) + " has no " + name);
}

/// The page tables, and the pages that `field` counts: "Rss:" counts a shared page in full, and
/// "Pss:" divides it among the processes that map it.
inline double mapped_mebibytes(const std::string& field) {
  return mebibytes("/proc/self/smaps_rollup", field) + mebibytes("/proc/self/status", "VmPTE:");
}

inline double open_descriptors() {
  return static_cast<double>(
      std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

inline double mappings() {
  std::ifstream maps("/proc/self/maps");
  return static_cast<double>(std::count(std::istreambuf_iterator<char>(maps), {}, '\n'));
}

}  // namespace bench
