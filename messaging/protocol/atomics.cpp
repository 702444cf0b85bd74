#include "messaging/protocol/atomics.hpp"

#include <array>
#include <atomic>
#include <type_traits>

#include "messaging/core/bytes.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

/// In which T's sums and products wrap.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T updated(mpnd_atomic_op op, T old, T operand, T compare) {
  switch (op) {
    case MPND_COMPARE_SWAP:
      return old == compare ? operand : old;
    case MPND_ADD:
      return static_cast<T>(static_cast<Wrapping<T>>(old) + static_cast<Wrapping<T>>(operand));
    case MPND_MULTIPLY:
      return static_cast<T>(static_cast<Wrapping<T>>(old) * static_cast<Wrapping<T>>(operand));
    case MPND_MIN:
      return operand < old ? operand : old;
    case MPND_MAX:
      return operand > old ? operand : old;
    case MPND_LOGICAL_AND:
      return old != 0 && operand != 0;
    case MPND_LOGICAL_OR:
      return old != 0 || operand != 0;
    case MPND_LOGICAL_XOR:
      return (old != 0) != (operand != 0);
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    if (op == MPND_AND) return static_cast<T>(old & operand);
    if (op == MPND_OR) return static_cast<T>(old | operand);
    if (op == MPND_XOR) return static_cast<T>(old ^ operand);
    if (op == MPND_MASKED_WRITE) return static_cast<T>((operand & compare) | (old & ~compare));
  }
  return operand;
}

/// Returns the old value.
template <class T>
T update_one(mpnd_atomic_op op, std::atomic_ref<T> target, T operand, T compare) {
  if (op == MPND_READ) return target.load();
  if (op == MPND_WRITE) return target.exchange(operand);
  if (op == MPND_ADD) return target.fetch_add(operand);
  T old = target.load(std::memory_order_relaxed);
  while (!target.compare_exchange_weak(old, updated(op, old, operand, compare))) {
  }
  return old;
}

template <class T>
void update_all(const mpnd_update& update, std::byte* target) {
  const auto element = [](bool needed, const void* array, size_t offset) {
    return needed ? load<T>(static_cast<const std::byte*>(array) + offset) : T{};
  };
  for (size_t offset = 0; offset < update.count * sizeof(T); offset += sizeof(T)) {
    const T old = update_one(update.op, std::atomic_ref(*reinterpret_cast<T*>(target + offset)),
                             element(needs_operand(update.op), update.operand, offset),
                             element(needs_compare(update.op), update.compare, offset));
    if (update.result != nullptr) store(static_cast<std::byte*>(update.result) + offset, old);
  }
}

struct TypeRow {
  size_t size;
  void (*update)(const mpnd_update&, std::byte*);
};

template <class... T>
constexpr std::array<TypeRow, sizeof...(T)> kRowsOf{{{sizeof(T), update_all<T>}...}};

/// In the order of mpnd_type.
constexpr auto kTypes = kRowsOf<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                                uint64_t, float, double>;

}  // namespace

size_t checked_size(const mpnd_update& update) {
  // A C caller's enum can hold any number.
  const auto op = load<unsigned>(&update.op);
  const auto type = load<unsigned>(&update.type);
  if (op > MPND_MASKED_WRITE) raise(MPND_ERR_ARGUMENT, "{} is not an mpnd_atomic_op", op);
  if (type >= kTypes.size()) raise(MPND_ERR_ARGUMENT, "{} is not an mpnd_type", type);
  if (op >= MPND_AND && type >= MPND_FLOAT) {
    raise(MPND_ERR_ARGUMENT, "bitwise atomics take integers, not floating-point types");
  }
  if (update.count > MPND_ATOMIC_MAX || update.count * kTypes[type].size > MPND_ATOMIC_MAX) {
    raise(MPND_ERR_LIMIT, "an atomic of {} elements exceeds MPND_ATOMIC_MAX, {} bytes",
          update.count, MPND_ATOMIC_MAX);
  }
  return update.count * kTypes[type].size;
}

bool apply_update(const mpnd_update& update, std::byte* target) noexcept {
  const TypeRow& type = kTypes[update.type];
  if ((reinterpret_cast<uintptr_t>(target) & (type.size - 1)) != 0) return false;
  type.update(update, target);
  return true;
}

}  // namespace mpnd
