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

  [[nodiscard]] std::byte* base() const noexcept {
    return reinterpret_cast<std::byte*>(view_.base);
  }
  [[nodiscard]] std::byte* object(size_t index) const noexcept {
    return base() + index * view_.stride;
  }

  /// The index of the object that starts at `address`. For any other address, a huge number.
  [[nodiscard]] size_t index_at(const void* address) const noexcept {
    return mpnd_lane_index_at(&view_, address);
  }
  [[nodiscard]] size_t index_around(const void* address) const noexcept {
    return (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base())) /
           view_.stride;
  }

  /// What the fast paths need, to serve the objects of `home` below `extent`.
  [[nodiscard]] mpnd_lane_view view(const Generations& generations, Home home,
                                    size_t extent) const noexcept {
    mpnd_lane_view view = view_;
    view.words = reinterpret_cast<uint64_t*>(generations.words());
    view.checks |= (Generations::kStep | uint64_t(home)) << 8 | extent << 32;
    return view;
  }

 private:
  mpnd_lane_view view_{};
};

struct Layout {
  /// Leaves a handle 38 bits of generation.
  static constexpr size_t kDefaultObjects = (1 << 26) - 1;

  /// Applies the defaults. Raises if the attributes are impossible.
  static Layout of(size_t object_size, const mpnd_pool_attributes& attributes);
  /// A plain array of `most` objects, or of as many as `ulimit -v` leaves room for. Its handles
  /// have room for kDefaultObjects, which is also the most.
  static Layout array(size_t object_size, size_t alignment, size_t most);

  [[nodiscard]] size_t chunks() const noexcept { return (max_objects - 1) / chunk_objects + 1; }
  [[nodiscard]] size_t objects_in(size_t chunk) const noexcept {
    return std::min(chunk_objects, max_objects - chunk * chunk_objects);
  }
  /// What `objects` take, in whole granules.
  [[nodiscard]] size_t bytes_for(size_t objects) const noexcept;

  size_t object_size;
  size_t stride;
  size_t granule;  ///< Divides each chunk's address and size.
  size_t max_objects;
  size_t indices;        ///< How many a handle has room for.
  size_t chunk_objects;  ///< The last chunk may have fewer.
};

}  // namespace mpnd
