// A few values, one for each owner, that are read without a lock while others come and go.
#pragma once

#include <atomic>
#include <utility>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// One thread at a time changes it. An owner must not be looked up while it is being removed.
/// Entries are reused and never unlinked, so a reader needs no protection as it walks.
template <class Owner>
class OwnerList {
 public:
  struct Entry {
    Atomic<Owner*> owner{nullptr};  ///< Null while the entry is vacant.
    Plain<void*> value{nullptr};
    Plain<Entry*> next{nullptr};
  };

  OwnerList() = default;
  OwnerList(const OwnerList&) = delete;
  ~OwnerList() {
    for (Entry* entry = first(); entry != nullptr;) delete std::exchange(entry, entry->next);
  }

  [[nodiscard]] Entry* first() const noexcept {
    // Acquire: pairs with the release in vacancy(), and makes the entries' links visible.
    return first_.load(std::memory_order_acquire);
  }

  [[nodiscard]] Entry* find(const Owner* owner) const noexcept {
    Entry* entry = first();
    // Acquire: pairs with the release in fill(), and makes the value visible.
    while (entry != nullptr && entry->owner.load(std::memory_order_acquire) != owner) {
      entry = entry->next;
    }
    return entry;
  }

  /// A vacant entry, new if need be.
  Entry& vacancy() {
    if (Entry* vacant = find(nullptr)) return *vacant;
    auto* entry = new Entry;
    entry->next = first();
    // Release: pairs with the acquire in first().
    first_.store(entry, std::memory_order_release);
    return *entry;
  }

  static void fill(Entry& entry, Owner& owner, void* value) noexcept {
    entry.value = value;
    // Release: pairs with the acquire in find().
    entry.owner.store(&owner, std::memory_order_release);
  }

  static void vacate(Entry& entry) noexcept {
    entry.owner.store(nullptr, std::memory_order_relaxed);
  }

 private:
  Atomic<Entry*> first_{nullptr};
};

}  // namespace mpnd
