#include "tools/measure/payload.hpp"

#include <fmt/core.h>

#include <stdexcept>

// With the baseline's narrow vectors these loops, not the transfer, would set the pace. The choice
// is made at load time, which is too early for a sanitizer.
#if defined(__x86_64__) && !defined(MILLPOND_SANITIZED)
#define WIDE_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDE_VECTORS
#endif

namespace measure {
namespace {

/// Word `index` of message `number` is (number + index) times this odd constant, so that a word
/// from another message or another place does not pass for it.
constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

WIDE_VECTORS void write_words(std::byte* at, size_t count, uint64_t word) {
  for (size_t index = 0; index < count; ++index, word += kStep) {
    std::memcpy(at + 8 * index, &word, 8);
  }
}

WIDE_VECTORS uint64_t wrong_bits(const std::byte* at, size_t count, uint64_t word) {
  uint64_t wrong = 0;
  for (size_t index = 0; index < count; ++index, word += kStep) {
    uint64_t found = 0;
    std::memcpy(&found, at + 8 * index, 8);
    wrong |= found ^ word;
  }
  return wrong;
}

}  // namespace

void write_every_byte(Bytes message, uint64_t number) {
  const size_t words = message.size() / 8;
  write_words(message.data(), words, number * kStep);
  const uint64_t last = (number + words) * kStep;
  if (const Bytes rest = message.subspan(8 * words); !rest.empty()) {
    std::memcpy(rest.data(), &last, rest.size());
  }
}

void check_every_byte(Bytes message, uint64_t number) {
  const size_t words = message.size() / 8;
  const uint64_t last = (number + words) * kStep;
  const Bytes rest = message.subspan(8 * words);
  if (wrong_bits(message.data(), words, number * kStep) != 0 ||
      (!rest.empty() && std::memcmp(rest.data(), &last, rest.size()) != 0)) {
    report_damage(number, message.size());
  }
}

void report_damage(uint64_t number, size_t length) {
  throw std::runtime_error(
      fmt::format("message {}, of {} bytes, arrived damaged or out of order", number, length));
}

}  // namespace measure
