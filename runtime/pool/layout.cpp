#include "runtime/pool/layout.hpp"

#include <algorithm>

#include "runtime/base/reservation.hpp"
#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"
#include "runtime/pool/annotations.hpp"

namespace mpnd {
namespace {

constexpr size_t kMostObjects = (size_t{1} << 31) - 1;
constexpr size_t kMostBytes = size_t{1} << 46;
constexpr size_t kDefaultBytes = size_t{16} << 30;
constexpr size_t kMetadataPerObject = 16;

size_t lowest_bit(size_t number) { return number & -number; }

/// The fewest objects that end on a granule.
size_t objects_in_run(size_t stride, size_t granule) {
  return granule / std::min(lowest_bit(stride), granule);
}

/// Pads an awkward stride, by an eighth at the very most, so that chunks need not be vast.
size_t padded(size_t stride, size_t granule) {
  const size_t most_granules = std::max<size_t>(16, (256 << 10) / granule);
  while (lowest_bit(stride) < granule && stride / lowest_bit(stride) > most_granules) {
    stride += lowest_bit(stride);
  }
  return stride;
}

/// A huge page's worth if the pool may be large, but little enough for each node to have some.
size_t default_chunk_objects(const Layout& layout) {
  constexpr size_t kSmallestBytes = 64 << 10;
  constexpr size_t kUsualChunks = 32;
  constexpr size_t kMostInChunk = 8192;
  const size_t bytes =
      std::clamp(layout.max_objects * layout.stride / kUsualChunks, kSmallestBytes, kHugePage);
  return std::bit_floor(std::clamp<size_t>(bytes / layout.stride, 1, kMostInChunk));
}

size_t fitting(size_t objects, size_t stride) {
  const size_t share = std::min(address_space_share(), Annotations::address_space_share());
  return std::clamp<size_t>(share / (stride + kMetadataPerObject), 1, objects);
}

void require_power_of_two(size_t value, const char* name) {
  if (value != 0 && (!std::has_single_bit(value) || value > kMostBytes)) {
    raise(MPND_ERR_ARGUMENT, "a pool's {} is {}; use a power of two up to 64 TiB", name, value);
  }
}

/// How many objects the caller's own memory has room for.
size_t room_in_memory(const Layout& layout, const mpnd_pool_attributes& attributes) {
  const auto start = reinterpret_cast<uintptr_t>(attributes.memory);
  const size_t alignment = std::max(attributes.alignment, page_size());
  if (start == 0 || start % alignment != 0 || !within(start, attributes.memory_bytes, SIZE_MAX)) {
    raise(MPND_ERR_ARGUMENT, "a pool's memory, {} bytes at {}, is not a range aligned to {}",
          attributes.memory_bytes, attributes.memory, alignment);
  }
  const size_t room = (attributes.memory_bytes & -layout.granule) / layout.stride;
  if (room < std::max<size_t>(attributes.max_objects, 1)) {
    raise(MPND_ERR_RANGE, "a pool's memory_bytes, {}, has room for only {} objects of {} bytes",
          attributes.memory_bytes, room, layout.stride);
  }
  return room;
}

size_t max_objects_of(const Layout& layout, const mpnd_pool_attributes& attributes) {
  const bool own_memory = attributes.memory == nullptr && attributes.memory_bytes == 0;
  const size_t room = own_memory ? std::max<size_t>(kDefaultBytes / layout.stride, 1)
                                 : room_in_memory(layout, attributes);
  if (attributes.max_objects != 0) return attributes.max_objects;
  const size_t fit =
      fitting(std::min(room, Layout::kDefaultObjects), own_memory ? layout.stride : 0);
  return own_memory ? std::max(fit, attributes.initial_objects) : fit;
}

}  // namespace

Addresses::Addresses(std::byte* base, size_t stride) noexcept
    : view_{.base = reinterpret_cast<char*>(base),
            .stride = stride,
            .inverse = 1,
            .checks = static_cast<uint64_t>(std::countr_zero(stride))} {
  // Newton's method: each round doubles the number of correct bits.
  const size_t odd = stride / lowest_bit(stride);
  for (int bits = 1; bits < 64; bits *= 2) view_.inverse *= 2 - odd * view_.inverse;
}

Layout Layout::of(size_t object_size, const mpnd_pool_attributes& attributes) {
  if (object_size == 0) raise(MPND_ERR_ARGUMENT, "a pool's object size is 0");
  if (object_size > kMostBytes) {
    raise(MPND_ERR_RANGE, "a pool's object size is {}; the most is 64 TiB", object_size);
  }
  require_power_of_two(attributes.alignment, "alignment");
  require_power_of_two(attributes.chunk_bytes, "chunk_bytes");

  Layout layout{.object_size = object_size};
  const size_t alignment = std::max(attributes.alignment, Annotations::alignment());
  layout.granule = std::max({attributes.chunk_bytes, alignment, page_size()});
  layout.stride = padded(round_up(object_size, alignment), layout.granule);
  layout.indices = layout.max_objects = max_objects_of(layout, attributes);
  if (layout.max_objects > std::min(kMostObjects, kMostBytes / layout.stride)) {
    raise(MPND_ERR_RANGE, "{} objects of {} bytes exceed a pool's limits of {} objects and 64 TiB",
          layout.max_objects, layout.stride, kMostObjects);
  }
  if (attributes.initial_objects > layout.max_objects) {
    raise(MPND_ERR_RANGE, "a pool's initial_objects, {}, exceeds its maximum, {}",
          attributes.initial_objects, layout.max_objects);
  }
  layout.chunk_objects = std::max(objects_in_run(layout.stride, layout.granule),
                                  attributes.chunk_bytes != 0 ? 1 : default_chunk_objects(layout));
  return layout;
}

Layout Layout::array(size_t object_size, size_t alignment, size_t most) {
  const size_t objects = fitting(std::clamp<size_t>(most, 1, kDefaultObjects), object_size);
  return {object_size, object_size,     std::max(alignment, page_size()),
          objects,     kDefaultObjects, objects};
}

size_t Layout::bytes_for(size_t objects) const noexcept {
  return round_up(objects * stride, granule);
}

}  // namespace mpnd
