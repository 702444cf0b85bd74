// Buffers too large to pool. Each is an extent of its own, and is kept for reuse once it is put.
#pragma once

#include <millpond/status.h>

#include <cstddef>
#include <list>
#include <mutex>
#include <unordered_map>

#include "runtime/buffers/arena.hpp"

namespace mpnd {

/// Its lock is never held across a system call or a hook.
class LargeBuffers {
 public:
  explicit LargeBuffers(Arena& arena) : arena_(arena) {}

  /// Raises on failure.
  std::byte* get(size_t size);
  mpnd_status put(void* buffer) noexcept;
  [[nodiscard]] size_t held_capacity(const void* buffer) noexcept;
  /// Returns the number of bytes given back.
  size_t trim() noexcept;

 private:
  /// Past this many, the one that has been idle longest is given back.
  static constexpr size_t kMostIdle = 16;

  /// Lists, since an extent moves from one to another without moving or allocating.
  using Extents = std::list<Extent>;

  std::byte* reuse(size_t size);
  std::byte* hold(Extents& from, Extents::iterator extent);

  Arena& arena_;
  std::mutex mutex_;
  Extents idle_;  ///< The latest first.
  Extents held_;
  std::unordered_map<const void*, Extents::iterator> held_at_;
};

}  // namespace mpnd
