// What every kind of pool is made of: the objects, their generations, and an entry in the accounts.
#pragma once

#include <millpond/pool.h>

#include <atomic>
#include <string>

#include "runtime/base/beacon.hpp"
#include "runtime/base/reservation.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/pool/annotations.hpp"
#include "runtime/pool/layout.hpp"

namespace mpnd {

/// Held to make or destroy a pool, and to walk the list of pools. A fork waits for it.
/// Recursive, since flushing a thread's caches may call a pool's non_empty hook.
class PoolsLock {
 public:
  PoolsLock();
  PoolsLock(const PoolsLock&) = delete;
  ~PoolsLock();
};

class Storage {
 public:
  Storage(const Layout& layout, const mpnd_pool_attributes& attributes, const Settings& settings);
  Storage(const Storage&) = delete;
  ~Storage();

  [[nodiscard]] const std::string& purpose() const noexcept { return purpose_; }
  [[nodiscard]] const Layout& layout() const noexcept { return layout_; }
  [[nodiscard]] const Addresses& addresses() const noexcept { return addresses_; }
  [[nodiscard]] const Generations& generations() const noexcept { return generations_; }
  [[nodiscard]] const Annotations& annotations() const noexcept { return annotations_; }

  /// Every index below this has a word. It never falls.
  [[nodiscard]] size_t extent() const noexcept {
    // Acquire: pairs with the store in extend(), after which the words can be read.
    return extent_.load(std::memory_order_acquire);
  }

  [[nodiscard]] std::span<std::byte> object(size_t index) const noexcept {
    return {addresses_.object(index), layout_.object_size};
  }
  [[nodiscard]] std::span<std::byte> range() const noexcept { return annotations_.range(); }

  /// `index` is below the extent.
  [[nodiscard]] bool is_held(size_t index) const noexcept {
    return Generations::is_held(generations_.word(index));
  }

  /// Commits the objects below `end`, and their words.
  void extend(size_t end);
  /// Readies free objects below the extent, and enters them and their `bytes` in the accounts.
  void introduce(Index first, Index end, Home home, std::span<std::byte> bytes) noexcept;
  /// Strikes objects from the accounts, and lets their bytes be touched.
  void retire(size_t objects, std::span<std::byte> bytes) noexcept;
  void count_metadata(size_t bytes) noexcept { metadata_bytes_ += bytes; }
  void commit_metadata(Reservation& metadata, size_t bytes) {
    count_metadata(metadata.commit(bytes));
  }

  [[nodiscard]] mpnd_pool_stats stats() const noexcept;
  /// The sum over one purpose, or over all if it is null.
  static mpnd_pool_stats stats_of(const char* purpose);

 private:
  friend class Inspector;

  Addresses addresses_;
  Generations generations_;
  std::atomic<size_t> extent_{0};
  Layout layout_;
  Reservation objects_;  ///< Empty if the memory is the caller's.
  Reservation words_;
  Annotations annotations_;
  uint64_t seed_;
  std::string purpose_;
  std::atomic<size_t> introduced_{0};
  std::atomic<size_t> introduced_bytes_{0};
  std::atomic<size_t> metadata_bytes_{0};
  Storage* next_ = nullptr;  ///< In the list of all.
};

/// Leads to the pointer to the first of all storages.
inline constexpr Beacon::Kind kStoragesBeacon{{"millpond storages"}, Beacon::shape_of<Storage>()};

}  // namespace mpnd
