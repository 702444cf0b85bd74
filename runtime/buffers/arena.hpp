// The process's one sealed memfd, from which message buffers and allocated regions come. A local
// peer that is given its descriptor can map any of them, knowing only an offset.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "numa/node.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/system.hpp"
#include "runtime/buffers/free_ranges.hpp"
#include "runtime/buffers/registration.hpp"

namespace mpnd {

class ArenaChunk;

/// Made on first use and never destroyed. A forked child starts with none.
class Arena {
 public:
  /// Ranges and chunks start at multiples of this offset. No page is larger.
  static constexpr size_t kGranule = 64 << 10;

  /// Raises if the arena cannot be made.
  static Arena& instance();

  /// Where `length` bytes at `address` lie in the file. Null for ordinary memory.
  static std::optional<uint64_t> offset_of(const void* address, size_t length) noexcept {
    const Arena* arena = existing();
    if (arena == nullptr) return std::nullopt;
    const uint64_t offset = arena->offset(address);
    if (offset >= arena->size() || length > arena->size() - offset) return std::nullopt;
    return offset;
  }

  /// The chunk that has all of those bytes, or null for ordinary memory. Takes no lock. The caller
  /// holds the buffer or region that they lie in, which is what keeps the chunk alive.
  static ArenaChunk* chunk_around(const void* address, size_t length) noexcept;

  [[nodiscard]] int descriptor() const noexcept { return file_.descriptor(); }
  /// The file has this size, sparsely, from the start.
  [[nodiscard]] uint64_t size() const noexcept { return mapping_.size(); }
  [[nodiscard]] std::byte* base() const noexcept { return mapping_.data(); }
  /// False on a machine of one node, and where the user has turned placement off.
  [[nodiscard]] bool places_pages() const noexcept { return place_; }

 private:
  friend ArenaChunk;
  friend class ArenaRange;

  Arena(uint64_t size, const Settings& settings);
  static Arena* create();
  static void abandon();

  static Arena* existing() noexcept {
    // Acquire: pairs with the release in instance(), and makes the arena visible.
    return current_.load(std::memory_order_acquire);
  }

  /// Wraps round for an address below the arena.
  [[nodiscard]] uint64_t offset(const void* address) const noexcept {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base());
  }

  void back(std::span<std::byte> bytes, numa::Node node) const;
  void index(std::span<std::byte> bytes, ArenaChunk* chunk) noexcept;
  [[nodiscard]] std::atomic_ref<ArenaChunk*> chunk_at(uint64_t offset) const noexcept;

  static constinit inline std::atomic<Arena*> current_{};

  SharedFile file_;
  /// Inaccessible until a chunk is backed, or mlockall or a leak checker would fill the whole file.
  Mapping mapping_;
  Mapping chunks_;  ///< For each granule, its chunk or null.
  bool place_;
  bool huge_pages_;
  std::mutex mutex_;  ///< Guards free_.
  FreeRanges free_;
};

/// Owns addresses in the arena, with no pages behind them.
class ArenaRange {
 public:
  /// Of at least a page, and a whole number of them. Raises if the arena has no room.
  ArenaRange(Arena& arena, size_t size, size_t alignment = Arena::kGranule);
  ArenaRange(const ArenaRange&) = delete;
  ~ArenaRange();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

 private:
  Arena& arena_;
  std::span<std::byte> bytes_;
};

/// Owns the pages behind part of a range. It is the unit that is registered with a NIC and that is
/// trimmed; every registrar hears before the pages go.
class ArenaChunk : public Registrable {
 public:
  /// Backs `bytes`, which starts on a granule, with zeroed pages of `node`. Raises on failure.
  ArenaChunk(Arena& arena, std::span<std::byte> bytes, numa::Node node);
  ~ArenaChunk();

  [[nodiscard]] numa::Node node() const noexcept { return node_; }

 private:
  Arena& arena_;
  numa::Node node_;
};

/// A range that is all one chunk, on the caller's node.
struct Extent {
  Extent(Arena& arena, size_t size);

  ArenaRange range;
  ArenaChunk chunk;
};

}  // namespace mpnd
