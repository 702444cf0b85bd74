// A pool that one thread at a time uses, such as an endpoint's pool of requests. It has the
// storage, handles and accounts of any pool, and one stack of indices in place of caches and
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

  Storage storage_;
  Reservation stack_;
  Index* top_;
};

template <class T>
class OwnedPool : OwnedStorage {
 public:
  struct Slot {
    T* object;
    uint64_t handle;
  };

  /// The maximum shrinks if `ulimit -v` leaves too little room for it.
  OwnedPool(const char* purpose, size_t max_objects, const Settings& settings)
      : OwnedStorage(purpose, Layout::array(sizeof(T), alignof(T), max_objects), settings) {}

  /// Uninitialised storage, or a null object when the pool is exhausted. A handle is never 0.
  Slot get() noexcept {
    if (top_ == stack_.data<Index>() && !grow()) [[unlikely]] {
      return {};
    }
    const Index index = *--top_;
    const Slot slot{object(index), generations().handle(index, generations().advance(index))};
    if (storage_.annotations().active()) [[unlikely]] {
      storage_.annotations().got(storage_.object(index));
    }
    return slot;
  }

  /// The caller vouches that `handle` is live.
  void put(uint64_t handle) noexcept {
    const size_t index = generations().index_in(handle);
    *top_++ = index;
    generations().advance(index);
    if (storage_.annotations().active()) [[unlikely]] {
      storage_.annotations().put(storage_.object(index));
    }
  }

  /// Null if `handle` is stale, 0 or invented.
  [[nodiscard]] T* find(uint64_t handle) const noexcept {
    return storage_.is_live(handle) ? object(generations().index_in(handle)) : nullptr;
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
  [[nodiscard]] const Generations& generations() const noexcept { return storage_.generations(); }

  [[nodiscard]] T* object(size_t index) const noexcept {
    T* found = reinterpret_cast<T*>(storage_.addresses().base()) + index;
    if (found == nullptr) __builtin_unreachable();  // Spares callers a second test.
    return found;
  }
};

}  // namespace mpnd
