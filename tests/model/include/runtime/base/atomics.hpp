// The model checks' version of runtime/base/atomics.hpp. Every access goes to the simulation.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "runtime/base/barrier.hpp"
#include "tests/model/simulation.hpp"

namespace mpnd {

inline constexpr size_t kCacheLine = 64;

template <class T>
class Atomic {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
  static_assert(sizeof(T) <= sizeof(uint64_t) && std::is_trivially_copyable_v<T>);
  using Order = std::memory_order;
  using Where = model::Where;
  static constexpr Order kDefault = std::memory_order_seq_cst;

 public:
  Atomic(T value = {}, Where where = Where::current()) : word_(bits_of(value), where) {}

  T load(Order order = kDefault, Where where = Where::current()) const {
    return value_of(word_.load(order, where));
  }
  void store(T value, Order order = kDefault, Where where = Where::current()) {
    word_.store(bits_of(value), order, where);
  }

  T exchange(T value, Order order = kDefault, Where where = Where::current()) {
    return modify([&](T) { return value; }, order, where);
  }
  T fetch_add(T operand, Order order = kDefault, Where where = Where::current()) {
    return modify([&](T old) { return old + operand; }, order, where);
  }
  T fetch_sub(T operand, Order order = kDefault, Where where = Where::current()) {
    return modify([&](T old) { return old - operand; }, order, where);
  }
  T fetch_and(T operand, Order order = kDefault, Where where = Where::current()) {
    return modify([&](T old) { return old & operand; }, order, where);
  }
  T fetch_or(T operand, Order order = kDefault, Where where = Where::current()) {
    return modify([&](T old) { return old | operand; }, order, where);
  }

  bool compare_exchange_strong(T& expected, T value, Order success, Order failure,
                               Where where = Where::current()) {
    return compare_exchange(expected, value, success, failure, /*spurious=*/false, where);
  }
  bool compare_exchange_strong(T& expected, T value, Order order = kDefault,
                               Where where = Where::current()) {
    return compare_exchange_strong(expected, value, order, on_failure(order), where);
  }
  bool compare_exchange_weak(T& expected, T value, Order success, Order failure,
                             Where where = Where::current()) {
    return compare_exchange(expected, value, success, failure, model::choose(4) == 0, where);
  }
  bool compare_exchange_weak(T& expected, T value, Order order = kDefault,
                             Where where = Where::current()) {
    return compare_exchange_weak(expected, value, order, on_failure(order), where);
  }

 private:
  static uint64_t bits_of(T value) {
    uint64_t bits = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    std::memcpy(&bits, static_cast<const void*>(&value), sizeof value);
    return bits;
  }
  static T value_of(uint64_t bits) {
    T value;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
  }
  static Order on_failure(Order order) {
    if (order == std::memory_order_acq_rel) return std::memory_order_acquire;
    return order == std::memory_order_release ? std::memory_order_relaxed : order;
  }

  T modify(auto change, Order order, Where where) {
    const T old = value_of(word_.begin_update(where));
    word_.finish_update(bits_of(static_cast<T>(change(old))), order, where);
    return old;
  }

  bool compare_exchange(T& expected, T value, Order success, Order failure, bool spurious,
                        Where where) {
    const uint64_t old = word_.begin_update(where);
    if (old == bits_of(expected) && !spurious) {
      word_.finish_update(bits_of(value), success, where);
      return true;
    }
    word_.abandon_update(failure, where);
    expected = value_of(old);
    return false;
  }

  model::Word word_;
};

template <class T>
class Plain {
 public:
  Plain(T value = {}) : value_(value) {}
  Plain(const Plain& other) : Plain(static_cast<T>(other)) {}

  Plain& operator=(T value) {
    watch_.write();
    value_ = value;
    return *this;
  }
  Plain& operator=(const Plain& other) {  // NOLINT(bugprone-unhandled-self-assignment): by value.
    *this = static_cast<T>(other);
    return *this;
  }
  operator T() const {
    watch_.read();
    return value_;
  }

 private:
  model::Watch watch_;
  T value_;
};

inline void full_fence(model::Where where = model::Where::current()) noexcept {
  model::fence(model::Access::kFullFence, where);
}

/// The simulation keeps each thread's own order, which is all that this fence asks for.
inline void light_fence() noexcept {}

[[nodiscard]] inline bool heavy_fence(BarrierScope,
                                      model::Where where = model::Where::current()) noexcept {
  model::fence(model::Access::kHeavyFence, where);
  return true;
}

inline void give_way() noexcept {}

}  // namespace mpnd
