// Where a pool's objects and chunks lie.
#pragma once

#include <millpond/pool.h>

#include <bit>
#include <cstdint>

#include "runtime/pool/generations.hpp"

namespace mpnd {

/// Objects lie one stride apart with no gap between chunks, so this is all arithmetic.
class Addresses {
 public:
  Addresses() = default;
  Addresses(std::byte* base, size_t stride) noexcept;

  [[nodiscard]] std::byte* base() const noexcept { return base_; }
  [[nodiscard]] std::byte* object(size_t index) const noexcept { return base_ + index * stride_; }

  /// The index of the object that starts at `address`. For any other address, a number too large
  /// to be an index: multiplying by the inverse maps only the stride's multiples to small numbers.
  [[nodiscard]] size_t index_at(const void* address) const noexcept {
    return std::rotr(offset_of(address) * inverse_, shift_);
  }
  [[nodiscard]] size_t index_around(const void* address) const noexcept {
    return offset_of(address) / stride_;
  }

 private:
  [[nodiscard]] size_t offset_of(const void* address) const noexcept {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base_);
  }

  std::byte* base_ = nullptr;
  size_t stride_ = 0;
  uint64_t inverse_ = 0;  ///< Of the stride's odd part, modulo 2^64.
  int shift_ = 0;         ///< The stride's trailing zeros.
};

struct Layout {
  /// Applies the defaults. Raises if the attributes are impossible.
  static Layout of(size_t object_size, const mpnd_pool_attributes& attributes);
  /// A plain array of `most` objects, or of as many as `ulimit -v` leaves room for.
  static Layout array(size_t object_size, size_t alignment, size_t most);

  [[nodiscard]] size_t chunks() const noexcept { return (max_objects - 1) / chunk_objects + 1; }
  /// What `objects` take, in whole granules.
  [[nodiscard]] size_t bytes_for(size_t objects) const noexcept;

  size_t object_size;
  size_t stride;
  size_t granule;  ///< Divides each chunk's address and size.
  size_t max_objects;
  size_t chunk_objects;  ///< The last chunk may have fewer.
};

}  // namespace mpnd
