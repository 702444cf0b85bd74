// Memory to send from and receive into, with contents that can be checked.
#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "tests/support/checks.hpp"

namespace mpnd::test {

/// Calls `visit(offset, bytes, length)` for the pieces of the pattern numbered `number`. Its period
/// is prime, so a piece that lands in the wrong place never looks right.
template <class Visit>
void walk_pattern(uint64_t number, size_t length, Visit visit) {
  constexpr size_t kPeriod = 65537;
  static const auto noise = [] {
    std::array<uint64_t, kPeriod / 8 + 1> words;
    std::ranges::generate(words, std::mt19937_64());
    return words;
  }();
  size_t phase = number * 7919 % kPeriod;
  for (size_t offset = 0; offset < length; phase = 0) {
    const size_t piece = std::min(length - offset, kPeriod - phase);
    visit(offset, reinterpret_cast<const char*>(noise.data()) + phase, piece);
    offset += piece;
  }
}

inline void write_pattern(void* memory, size_t length, uint64_t number) {
  walk_pattern(number, length, [&](size_t offset, const char* bytes, size_t piece) {
    std::memcpy(static_cast<char*>(memory) + offset, bytes, piece);
  });
}

inline void expect_pattern(const void* memory, size_t length, uint64_t number,
                           Where where = Where::current()) {
  walk_pattern(number, length, [&](size_t offset, const char* bytes, size_t piece) {
    const char* found = static_cast<const char*>(memory) + offset;
    if (std::memcmp(found, bytes, piece) == 0) return;
    offset += std::mismatch(bytes, bytes + piece, found).first - bytes;
    holds(false, "wrong byte at " + std::to_string(offset) + " of " + std::to_string(length),
          where);
  });
}

/// A pooled buffer that holds a pattern, for the caller to give away.
inline void* pooled_pattern(size_t length, uint64_t number) {
  void* buffer = nullptr;
  ok(mpnd_buffer_get(std::max<size_t>(length, 1), &buffer));
  write_pattern(buffer, length, number);
  return buffer;
}

enum class Memory { kOrdinary, kPooled };
inline constexpr std::array kMemories{Memory::kOrdinary, Memory::kPooled};

/// One length for each way in which a message can travel.
inline constexpr std::array<size_t, 6> kLengths{8, 200, 3000, 12'000, 70'000, kMiB + 3};

/// Bytes between two guards, which are checked in the end.
class Payload {
 public:
  explicit Payload(size_t size, Memory memory = Memory::kOrdinary, size_t skew = 0)
      : size_(size), front_(kGuard + skew), memory_(allocate(front_ + size + kGuard, memory)) {
    write_pattern(memory_.get(), front_, kBlank);
    write_pattern(data() + size_, kGuard, kBlank);
    fill(kBlank);
  }
  Payload(Payload&&) = default;
  ~Payload() {
    if (!memory_) return;
    expect_pattern(memory_.get(), front_, kBlank);
    expect_pattern(data() + size_, kGuard, kBlank);
  }

  static Payload of(uint64_t pattern, size_t size, Memory memory = Memory::kOrdinary,
                    size_t skew = 0) {
    Payload payload(size, memory, skew);
    payload.fill(pattern);
    return payload;
  }

  [[nodiscard]] char* data() const { return static_cast<char*>(memory_.get()) + front_; }
  [[nodiscard]] size_t size() const { return size_; }

  void fill(uint64_t pattern) const { write_pattern(data(), size_, pattern); }
  void expect(uint64_t pattern, Where where = Where::current()) const {
    expect_pattern(data(), size_, pattern, where);
  }
  void expect_untouched(Where where = Where::current()) const { expect(kBlank, where); }

 private:
  using Allocation = std::unique_ptr<void, void (*)(void*)>;
  static constexpr size_t kGuard = 64;
  static constexpr uint64_t kBlank = 54321;

  static Allocation allocate(size_t size, Memory memory) {
    if (memory == Memory::kOrdinary) return {std::malloc(size), std::free};
    void* buffer = nullptr;
    ok(mpnd_buffer_get(size, &buffer));
    return {buffer, [](void* held) { ok(mpnd_buffer_put(held)); }};
  }

  size_t size_;
  size_t front_;
  Allocation memory_;
};

}  // namespace mpnd::test
