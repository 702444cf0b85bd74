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
  friend class Inspector;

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
    const Slot slot = pop();
    if (storage_.annotations().active()) [[unlikely]] {
      annotate(&Annotations::got, generations().index_in(slot.handle));
    }
    return slot;
  }

  /// As get(), but gives up rather than call a function, so that its caller may need no stack
  /// frame.
  [[gnu::always_inline]] Slot get_at_hand() noexcept {
    return top_ == stack_.data<uint64_t>() || storage_.annotations().active() ? Slot{} : pop();
  }

  /// The caller vouches that `handle` is live.
  void put(uint64_t handle) noexcept {
    *top_++ = release(generations(), handle);
    if (storage_.annotations().active()) [[unlikely]] {
      annotate(&Annotations::put, generations().index_in(handle));
    }
  }

  /// Puts objects, and zeroes their handles, until one is not live or `use(position, object)` is
  /// false. Returns how far it came. It is find() and put() with the pool's state in registers.
  template <class Use>
  [[gnu::always_inline]] size_t put_while(std::span<uint64_t> handles, Use&& use) noexcept {
    if (storage_.annotations().active()) return 0;
    const Generations words = generations();
    const size_t extent = storage_.extent();
    T* const objects = object(0);
    uint64_t* top = top_;
    size_t position = 0;
    for (; position < handles.size(); ++position) {
      const uint64_t handle = handles[position];
      if (handle == 0) continue;
      const size_t index = words.index_in(handle);
      if (index >= extent || !words.is_live(handle) || !use(position, objects[index])) break;
      *top++ = release(words, handle);
      handles[position] = 0;
    }
    top_ = top;
    return position;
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
  [[gnu::always_inline]] Slot pop() noexcept {
    const uint64_t handle = *--top_;
    generations().assume(handle);
    return {object(generations().index_in(handle)), handle};
  }

  /// Returns the handle that the object will have next.
  [[gnu::always_inline]] static uint64_t release(Generations words, uint64_t handle) noexcept {
    const uint64_t freed = words.after(handle);
    words.assume(freed);
    return words.after(freed);
  }

  [[nodiscard]] T* object(size_t index) const noexcept {
    T* found = reinterpret_cast<T*>(storage_.addresses().base()) + index;
    if (found == nullptr) __builtin_unreachable();  // Spares callers a second test.
    return found;
  }
};

}  // namespace mpnd
