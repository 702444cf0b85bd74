// Memory that is counted by reference, and that caches its registrations for as long as it lives.
#pragma once

#include <millpond/region.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "runtime/buffers/arena.hpp"
#include "runtime/buffers/registration.hpp"

namespace mpnd {

class Region {
 public:
  /// Over the user's memory.
  explicit Region(std::span<std::byte> bytes) : bytes_(bytes), wrapped_(bytes) {}
  /// Over zeroed memory of its own.
  Region(Arena& arena, size_t length) : extent_(std::in_place, arena, length) {
    bytes_ = extent_->chunk.bytes().first(length);
  }

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool owns_memory() const noexcept { return extent_.has_value(); }

  /// By integers, because the region of the whole address space starts at null.
  [[nodiscard]] std::byte* at(size_t offset) const noexcept {
    return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(bytes_.data()) + offset);
  }

  /// As Registrable's. Memory of its own is registered as the chunk that it is: in whole pages.
  void* registration(Registrar& registrar) {
    return (extent_ ? extent_->chunk : wrapped_).registration(registrar);
  }

 private:
  std::span<std::byte> bytes_;
  std::optional<Extent> extent_;
  Registrable wrapped_{{}};
};

/// An operation holds one of these, so it drops its count however it ends.
using RegionRef = std::shared_ptr<Region>;

/// Raises on a bad handle.
RegionRef find_region(mpnd_region handle);

}  // namespace mpnd
