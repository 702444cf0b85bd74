// What every fuzz target is made of.
#pragma once

#include <millpond/millpond.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <source_location>
#include <span>

namespace mpnd::fuzz {

/// The fuzzer's bytes, read from the front. Past their end there are zeros.
class Input {
 public:
  explicit Input(std::span<const std::byte> bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  std::span<const std::byte> bytes(size_t most) {
    const std::span taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class T>
  T any() {
    T value{};
    std::ranges::copy(bytes(sizeof value), reinterpret_cast<std::byte*>(&value));
    return value;
  }

  /// `count` is at most 256.
  size_t below(size_t count) { return any<uint8_t>() % count; }

  template <class Choices>
  auto one_of(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  /// Changes a few bytes of something well-formed, so that the checks behind the first are reached.
  void damage(std::span<std::byte> target) {
    for (size_t count = below(4); count > 0; --count) {
      const std::span place = target.subspan(any<uint16_t>() % target.size());
      std::ranges::copy(bytes(std::min(place.size(), 1 + below(8))), place.begin());
    }
  }

 private:
  std::span<const std::byte> rest_;
};

inline void require(bool condition, std::source_location where = std::source_location::current()) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: does not hold; the last error is \"%s\"\n", where.file_name(),
               where.line(), mpnd_last_error());
  std::abort();
}

/// Reads every byte, so that a range outside its memory is caught.
inline void touch(std::span<const std::byte> bytes) {
  static std::array<std::byte, 4096> sink;
  for (; !bytes.empty(); bytes = bytes.subspan(std::min(bytes.size(), sink.size()))) {
    std::memcpy(sink.data(), bytes.data(), std::min(bytes.size(), sink.size()));
    asm volatile("" : : "r"(sink.data()) : "memory");
  }
}

void fuzz_settings(Input& input);
void fuzz_address(Input& input);
void fuzz_frames(Input& input);
void fuzz_rings(Input& input);
void fuzz_local_handshake(Input& input);
void fuzz_network(Input& input);

}  // namespace mpnd::fuzz
