#pragma once

#include <array>
#include <cstdio>
#include <cstring>
#include <string>

namespace mpnd::numa {

/// The first line of a short sysfs file, or nothing if it cannot be read.
inline std::string read_attribute(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  std::array<char, 64> line{};
  const bool read = std::fgets(line.data(), line.size(), file) != nullptr;
  std::fclose(file);
  return {line.data(), read ? std::strcspn(line.data(), "\n") : 0};
}

}  // namespace mpnd::numa
