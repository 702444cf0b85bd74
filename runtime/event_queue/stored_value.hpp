// A value in a queue's node, copied a word at a time.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "runtime/base/policy.hpp"

namespace mpnd {

/// Words can be atomic, for a consumer that is about to lose its race and reads a node that is
/// being reused. They are also faster: a wide copy of a value whose fields were just set has to
/// wait for those stores.
template <class Policy, class Value>
class StoredValue {
  static constexpr size_t kWordBytes = sizeof(uint64_t);
  static_assert(std::is_trivially_copyable_v<Value> && sizeof(Value) % kWordBytes == 0);

 public:
  void write(const Value& value) noexcept {
#pragma GCC unroll 8
    for (size_t index = 0; index < words_.size(); ++index) {
      uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const std::byte*>(&value) + index * sizeof word,
                  sizeof word);
      words_[index].store(word, std::memory_order_relaxed);
    }
  }

  void read(Value& value) const noexcept {
#pragma GCC unroll 8
    for (size_t index = 0; index < words_.size(); ++index) {
      const uint64_t word = words_[index].load(std::memory_order_relaxed);
      std::memcpy(reinterpret_cast<std::byte*>(&value) + index * sizeof word, &word, sizeof word);
    }
  }

 private:
  std::array<typename Policy::template Word<uint64_t>, sizeof(Value) / kWordBytes> words_;
};

}  // namespace mpnd
