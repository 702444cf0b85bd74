// The C API's opaque handles. Each looks like a pointer, and is really a slot's index with a
// generation, so a null, stale or invented handle is told from a live one in a single comparison.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>

#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

/// The generation that the next handle of any type gets. One sequence for all tables
/// means that a handle of one type never passes for another.
inline constinit std::atomic<uintptr_t> next_handle_generation{1};

/// One lock for all tables, which a forked child finds free.
[[nodiscard]] std::unique_lock<std::mutex> lock_handles();

/// Owns the objects behind handles of type `Handle`. Declare it `constinit` at namespace scope:
/// it is all zeros until used, and is never destroyed, so it does no work at load or at exit.
template <class Object, class Handle, size_t Capacity = 65536>
class HandleTable {
  static_assert(std::has_single_bit(Capacity) && Capacity <= size_t{1} << 24);

 public:
  /// The object, or null. Takes no lock, and does not keep the object alive.
  [[nodiscard]] Object* find(Handle handle) const noexcept {
    const Slot& slot = slots_[index_of(handle)];
    // Acquire: pairs with the release in add(), and makes the object visible.
    if (slot.handle.load(std::memory_order_acquire) != handle) [[unlikely]] {
      return nullptr;
    }
    return slot.object.load(std::memory_order_relaxed);
  }

  /// The object, or an exception that calls it a `kind`.
  Object& at(Handle handle, const char* kind) const {
    Object* object = find(handle);
    if (object == nullptr) [[unlikely]] {
      raise(MPND_ERR_HANDLE, "the {} handle is {}", kind,
            handle == nullptr ? "null" : "stale or invented");
    }
    return *object;
  }

  Handle add(std::unique_ptr<Object> object, const char* kind) {
    const auto lock = lock_handles();
    if (free_count_ == 0 && used_ == Capacity) {
      raise(MPND_ERR_LIMIT, "a process can have {} {} objects at once", Capacity, kind);
    }
    const size_t index = free_count_ > 0 ? free_[--free_count_] : used_++;
    const auto handle = reinterpret_cast<Handle>(next_handle_generation++ << 24 | index);
    slots_[index].object.store(object.release(), std::memory_order_relaxed);
    slots_[index].handle.store(handle, std::memory_order_release);
    return handle;
  }

  /// Makes the handle stale and hands its object over. Raises as at() does.
  std::unique_ptr<Object> remove(Handle handle, const char* kind) {
    const auto lock = lock_handles();
    std::unique_ptr<Object> object(&at(handle, kind));
    const size_t index = index_of(handle);
    slots_[index].object.store(nullptr, std::memory_order_relaxed);
    slots_[index].handle.store(nullptr, std::memory_order_release);
    free_[free_count_++] = static_cast<uint32_t>(index);
    return object;
  }

  /// Calls `visit` with each live object, while none can be added or removed.
  template <class Visit>
  void for_each(Visit&& visit) {
    const auto lock = lock_handles();
    for (size_t index = 0; index < used_; ++index) {
      if (Object* object = slots_[index].object.load(std::memory_order_relaxed)) visit(*object);
    }
  }

  /// Makes every handle stale and destroys nothing. For the child of a fork.
  void disown() noexcept {
    for (size_t index = 0; index < used_; ++index) {
      exempt_from_leak_check(slots_[index].object.load(std::memory_order_relaxed));
      std::construct_at(&slots_[index]);
    }
    used_ = free_count_ = 0;
  }

 private:
  friend class Inspector;

  struct Slot {
    std::atomic<Handle> handle{};
    std::atomic<Object*> object{};
  };

  static size_t index_of(Handle handle) noexcept {
    return reinterpret_cast<uintptr_t>(handle) % Capacity;
  }

  std::array<Slot, Capacity> slots_{};
  std::array<uint32_t, Capacity> free_{};
  size_t free_count_ = 0;
  size_t used_ = 0;
};

}  // namespace mpnd
