// A pool that one thread at a time uses, such as an endpoint's pool of requests. It has the
// storage, handles and accounts of any pool, and one stack in place of caches and
// depots.
#pragma once

#include "runtime/pool/storage.hpp"

namespace mpnd {

/// What an OwnedPool is whatever its type.
class OwnedStorage {
 protected:
  OwnedStorage(const char* purpose, const Layout& layout, const Settings& settings);
  ~OwnedStorage();

  /// Fills the empty stack with a few pages' worth of new objects. False if there can be no more.
  [[gnu::cold]] bool grow() noexcept;

  [[gnu::cold]] void annotate(void (Annotations::*event)(Annotations::Bytes) const noexcept,
                              size_t index) const noexcept;

  /// The same as the storage's, but with constants that the compiler can see.
  [[nodiscard]] Generations generations() const noexcept {
    return {storage_.generations().words(), Layout::kDefaultObjects};
  }

  Storage storage_;
  Reservation stack_;  ///< For each free object, the handle that it will have next.
  uint64_t* top_;
};

template <class T>
class OwnedPool : OwnedStorage {
 public:
  struct Slot {
    T* object;
    uint64_t handle;
  };

  /// The maximum is below 2^26, and shrinks if `ulimit -v` leaves too little room for it.
  OwnedPool(const char* purpose, size_t max_objects, const Settings& settings)
      : OwnedStorage(purpose, Layout::array(sizeof(T), alignof(T), max_objects), settings) {}

  /// Uninitialised storage, or a null object when the pool is exhausted. A handle is never 0.
  Slot get() noexcept {
    if (top_ == stack_.data<uint64_t>() && !grow()) [[unlikely]] {
      return {};
    }
    const uint64_t handle = *--top_;
    const size_t index = generations().index_in(handle);
    generations().assume(handle);
    if (storage_.annotations().active()) [[unlikely]] {
      annotate(&Annotations::got, index);
    }
    return {object(index), handle};
  }

  /// The caller vouches that `handle` is live.
  void put(uint64_t handle) noexcept {
    const uint64_t freed = generations().after(handle);
    *top_++ = generations().after(freed);
    generations().assume(freed);
    if (storage_.annotations().active()) [[unlikely]] {
      annotate(&Annotations::put, generations().index_in(handle));
    }
  }

  /// Null if `handle` is stale, 0 or invented.
  [[nodiscard]] T* find(uint64_t handle) const noexcept {
    const size_t index = generations().index_in(handle);
    return index < storage_.extent() && generations().is_live(handle) ? object(index) : nullptr;
  }

  /// Calls `visit(Slot)` for each held object, which `visit` may put. Slow: for tear-down.
  template <class Visit>
  void for_each_held(Visit&& visit) {
    for (Index index = 0; index < storage_.extent(); ++index) {
      if (!storage_.is_held(index)) continue;
      visit(Slot{object(index), generations().handle(index, generations().word(index))});
    }
  }

 private:
  [[nodiscard]] T* object(size_t index) const noexcept {
    T* found = reinterpret_cast<T*>(storage_.addresses().base()) + index;
    if (found == nullptr) __builtin_unreachable();  // Spares callers a second test.
    return found;
  }
};

}  // namespace mpnd
