// Who may use a ring or a queue. Each is written once, in terms of `Policy::Word`.
#pragma once

#include <atomic>
#include <utility>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// An ordinary variable with an atomic's interface.
template <class T>
class Unshared {
 public:
  constexpr Unshared(T value = {}) noexcept : value_(value) {}

  [[nodiscard]] T load(std::memory_order) const noexcept { return value_; }
  void store(T value, std::memory_order) noexcept { value_ = value; }
  T exchange(T value, std::memory_order) noexcept { return std::exchange(value_, value); }
  T fetch_add(T amount, std::memory_order order) noexcept {
    return exchange(value_ + amount, order);
  }
  T fetch_sub(T amount, std::memory_order order) noexcept {
    return exchange(value_ - amount, order);
  }
  /// Cannot fail: `expected` is what the caller last read, and nobody else writes.
  bool compare_exchange_strong(T& /*expected*/, T value, std::memory_order,
                               std::memory_order = {}) noexcept {
    value_ = value;
    return true;
  }

 private:
  T value_;
};

/// One thread at a time. Compiles to plain loads and stores, with every retry loop gone.
struct SingleOwner {
  static constexpr bool kConcurrent = false;
  template <class T>
  using Word = Unshared<T>;
};

/// Any number of threads at once.
struct Concurrent {
  static constexpr bool kConcurrent = true;
  template <class T>
  using Word = Atomic<T>;
};

}  // namespace mpnd
