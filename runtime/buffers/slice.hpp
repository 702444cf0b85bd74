// A pool of buffers of one size class for one node, over an equal share of the arena's addresses.
#pragma once

#include <millpond/pool.h>

#include <cstddef>

#include "runtime/buffers/arena.hpp"

namespace mpnd {

/// Never destroyed, since any thread may be in its pool at any time.
class Slice {
 public:
  /// `bytes` is a power of two, to which the slice's offset is aligned. Raises on failure.
  Slice(Arena& arena, size_t bytes, numa::Node node, size_t buffer_size);

  [[nodiscard]] mpnd_pool pool() const noexcept { return pool_; }
  [[nodiscard]] size_t buffer_size() const noexcept { return buffer_size_; }
  [[nodiscard]] const std::byte* start() const noexcept { return range_.bytes().data(); }

  [[nodiscard]] bool serves(numa::Node node, size_t buffer_size) const noexcept {
    return node == node_ && buffer_size == buffer_size_;
  }

  /// Whether `buffer` is the start of a buffer of this slice that is held now.
  [[nodiscard]] bool holds(const void* buffer) const noexcept;

 private:
  static int add_chunk(void* slice, mpnd_chunk* chunk);
  static void remove_chunk(void* slice, const mpnd_chunk* chunk);

  mpnd_pool pool_ = nullptr;
  numa::Node node_;
  size_t buffer_size_;
  Arena& arena_;
  ArenaRange range_;
};

}  // namespace mpnd
