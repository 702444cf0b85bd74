// Pools for C++: of raw objects, of one type with owning pointers, and as a memory resource.
#pragma once

#include <millpond/pool.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <memory_resource>
#include <millpond/error.hpp>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace millpond {

/// Owns a pool of untyped objects. Failures throw Error.
class RawPool {
 public:
  /// `attributes.size` is filled in.
  explicit RawPool(size_t object_size, mpnd_pool_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    mpnd_pool created = nullptr;
    check(mpnd_pool_create(object_size, &attributes, &created));
    pool_.reset(created);
  }

  [[nodiscard]] void* get() {
    void* object = nullptr;
    check(mpnd_pool_get(handle(), &object));
    return object;
  }

  /// Null where get() would throw for MPND_ERR_EMPTY.
  [[nodiscard]] void* try_get() {
    void* object = nullptr;
    const mpnd_status status = mpnd_pool_get(handle(), &object);
    if (status != MPND_ERR_EMPTY) check(status);
    return object;
  }

  void put(void* object) { check(mpnd_pool_put(handle(), object)); }

  /// All, or none.
  void get_bulk(std::span<void*> objects) {
    check(mpnd_pool_get_bulk(handle(), objects.size(), objects.data()));
  }
  void put_bulk(std::span<void* const> objects) {
    check(mpnd_pool_put_bulk(handle(), objects.size(), objects.data()));
  }

  [[nodiscard]] mpnd_handle handle_of(const void* object) const {
    mpnd_handle name = 0;
    check(mpnd_pool_handle(handle(), object, &name));
    return name;
  }

  /// Null if `name` is stale or invented.
  [[nodiscard]] void* find(mpnd_handle name) const noexcept {
    void* object = nullptr;
    mpnd_pool_find(handle(), name, &object);
    return object;
  }

  void prefault(size_t objects) { check(mpnd_pool_prefault(handle(), objects)); }

  /// Returns the bytes given back.
  size_t trim() {
    size_t bytes = 0;
    check(mpnd_pool_trim(handle(), &bytes));
    return bytes;
  }

  [[nodiscard]] mpnd_pool_stats stats() const {
    mpnd_pool_stats stats{};
    stats.size = sizeof stats;
    check(mpnd_pool_get_stats(handle(), &stats));
    return stats;
  }

  /// For every call of pool.h but mpnd_pool_destroy.
  [[nodiscard]] mpnd_pool handle() const noexcept { return pool_.get(); }

 private:
  Owned<mpnd_pool, mpnd_pool_destroy> pool_;
};

/// Makes objects of type T. It must outlive their pointers, but may be moved while they live.
template <class T>
class Pool : RawPool {
 public:
  struct Deleter {
    mpnd_pool pool = nullptr;

    void operator()(T* object) const noexcept {
      std::destroy_at(object);
      mpnd_pool_put(pool, const_cast<std::remove_cv_t<T>*>(object));
    }
  };
  using Pointer = std::unique_ptr<T, Deleter>;

  explicit Pool(mpnd_pool_attributes attributes = {}) : RawPool(sizeof(T), aligned(attributes)) {}

  template <class... Args>
  [[nodiscard]] Pointer make(Args&&... args) {
    return construct(get(), std::forward<Args>(args)...);
  }

  /// Null, with the arguments untouched, if every object is held.
  template <class... Args>
  [[nodiscard]] Pointer try_make(Args&&... args) {
    void* room = try_get();
    return room != nullptr ? construct(room, std::forward<Args>(args)...) : nullptr;
  }

  /// Null if `name` is stale or invented.
  [[nodiscard]] T* find(mpnd_handle name) const noexcept {
    return static_cast<T*>(RawPool::find(name));
  }

  using RawPool::handle;
  using RawPool::handle_of;
  using RawPool::prefault;
  using RawPool::stats;
  using RawPool::trim;

 private:
  static mpnd_pool_attributes aligned(mpnd_pool_attributes attributes) {
    attributes.alignment = std::max(attributes.alignment, alignof(T));
    return attributes;
  }

  template <class... Args>
  Pointer construct(void* room, Args&&... args) {
    try {
      return Pointer(::new (room) T(std::forward<Args>(args)...), Deleter{handle()});
    } catch (...) {
      put(room);
      throw;
    }
  }
};

/// A thread-safe memory resource with a pool for each power of two from 16 bytes to `largest`.
/// Larger requests go to `upstream`. Destroying it frees all that came from its pools.
class MemoryResource : public std::pmr::memory_resource {
 public:
  explicit MemoryResource(size_t largest = 4096,
                          std::pmr::memory_resource* upstream = std::pmr::get_default_resource())
      : upstream_(upstream) {
    mpnd_pool_attributes attributes{};
    attributes.purpose = "memory resource";
    attributes.flags = MPND_POOL_NO_LEAK_REPORT;
    while (pools_.size() <= class_of(largest, 1)) {
      attributes.alignment = kSmallest << pools_.size();
      pools_.emplace_back(attributes.alignment, attributes);
    }
  }

  /// Returns the bytes given back.
  size_t trim() {
    size_t bytes = 0;
    for (RawPool& pool : pools_) bytes += pool.trim();
    return bytes;
  }

 private:
  static constexpr size_t kSmallest = 16;

  static size_t class_of(size_t bytes, size_t alignment) noexcept {
    return std::bit_width((std::max(bytes, alignment) - 1) / kSmallest);
  }

  void* do_allocate(size_t bytes, size_t alignment) override {
    const size_t size_class = class_of(bytes, alignment);
    if (size_class >= pools_.size()) return upstream_->allocate(bytes, alignment);
    void* object = nullptr;
    if (mpnd_pool_get(pools_[size_class].handle(), &object) < 0) throw std::bad_alloc();
    return object;
  }

  void do_deallocate(void* object, size_t bytes, size_t alignment) override {
    const size_t size_class = class_of(bytes, alignment);
    if (size_class >= pools_.size()) return upstream_->deallocate(object, bytes, alignment);
    pools_[size_class].put(object);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::pmr::memory_resource* upstream_;
  std::vector<RawPool> pools_;
};

}  // namespace millpond
