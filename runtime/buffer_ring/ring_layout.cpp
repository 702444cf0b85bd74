#include "runtime/buffer_ring/ring_layout.hpp"

#include "runtime/base/status.hpp"

namespace mpnd {

size_t RingLayout::area_size() const {
  if (entries == 0 || entries > kMaxEntries) {
    raise(MPND_ERR_RANGE, "a ring cannot have {} entries; give it 1 to {}", entries, kMaxEntries);
  }
  const size_t largest = PTRDIFF_MAX / entries - kCacheLine;
  if (!within(prefix, header, largest) || !within(prefix + header, payload, largest)) {
    raise(MPND_ERR_RANGE, "{} entries of {} + {} + {} bytes overflow the address space", entries,
          prefix, header, payload);
  }
  if (stride() == 0) raise(MPND_ERR_RANGE, "a ring's entries are empty; give them a payload");
  return stride() * entries;
}

std::span<std::byte> RingLayout::area_in(std::span<std::byte> memory) const {
  const size_t size = area_size();
  if (reinterpret_cast<uintptr_t>(memory.data()) % kCacheLine != 0) {
    raise(MPND_ERR_ARGUMENT, "a ring's memory must be aligned to {} bytes", kCacheLine);
  }
  if (memory.size() < size) {
    raise(MPND_ERR_RANGE, "the ring needs {} bytes of memory, and was given {}", size,
          memory.size());
  }
  return memory.first(size);
}

mpnd_status RingLayout::no_such_entry(uint32_t index) const noexcept {
  return fail(MPND_ERR_RANGE, "there is no entry {} in a ring of {}", index, entries);
}

}  // namespace mpnd
