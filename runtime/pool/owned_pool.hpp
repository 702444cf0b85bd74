// A typed pool that one thread at a time uses, such as an endpoint's pool of requests.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/base/settings.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

template <class T>
class OwnedPool {
 public:
  struct Slot {
    T* object;
    uint64_t handle;
  };

  OwnedPool(const char* /*purpose*/, size_t max_objects, const Settings& /*settings*/)
      : objects_(Mapping::anonymous(max_objects * sizeof(T))),
        handles_(Mapping::anonymous(max_objects * sizeof(uint64_t))),
        free_(Mapping::anonymous(max_objects * sizeof(uint32_t))),
        max_objects_(max_objects),
        seed_(random_word() << 33) {}

  /// Uninitialised storage, or a null object when the pool is exhausted. A handle is never 0.
  Slot get() noexcept {
    if (free_count_ == 0) [[unlikely]] {
      if (used_ == max_objects_) return {};
      handles()[used_] = seed_ | used_;
      free()[free_count_++] = static_cast<uint32_t>(used_++);
    }
    const uint32_t index = free()[--free_count_];
    return {object(index), handles()[index] += kStep};
  }

  /// The caller vouches that `handle` is live.
  void put(uint64_t handle) noexcept {
    handles()[static_cast<uint32_t>(handle)] = handle + kStep;
    free()[free_count_++] = static_cast<uint32_t>(handle);
  }

  /// Null if `handle` is stale, 0 or invented.
  [[nodiscard]] T* find(uint64_t handle) const noexcept {
    const auto index = static_cast<uint32_t>(handle);
    const bool live = index < used_ && (handle & kStep) != 0 && handles()[index] == handle;
    return live ? object(index) : nullptr;
  }

  /// Calls `visit(Slot)` for each held object, which `visit` may put. Slow: for tear-down.
  template <class Visit>
  void for_each_held(Visit&& visit) {
    for (uint32_t index = 0; index < used_; ++index) {
      if ((handles()[index] & kStep) != 0) visit(Slot{object(index), handles()[index]});
    }
  }

 private:
  static constexpr uint64_t kStep = uint64_t{1} << 32;

  T* object(uint32_t index) const { return reinterpret_cast<T*>(objects_.data()) + index; }
  uint64_t* handles() const { return reinterpret_cast<uint64_t*>(handles_.data()); }
  uint32_t* free() const { return reinterpret_cast<uint32_t*>(free_.data()); }

  Mapping objects_;
  Mapping handles_;
  Mapping free_;
  size_t max_objects_;
  uint64_t seed_;
  size_t used_ = 0;
  size_t free_count_ = 0;
};

}  // namespace mpnd
