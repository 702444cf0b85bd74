#include <millpond/buffer_ring.h>

#include "runtime/base/any_policy.hpp"
#include "runtime/base/handle_table.hpp"
#include "runtime/base/hook.hpp"
#include "runtime/buffer_ring/buffer_ring.hpp"

namespace mpnd {
namespace {

/// A ring, with its area and that area's registration.
class RegisteredRing {
 public:
  RegisteredRing(const RingLayout& layout, const mpnd_ring_attributes& attributes)
      : attributes_(attributes),
        own_memory_(attributes.memory == nullptr ? Mapping::anonymous(layout.area_size())
                                                 : Mapping()),
        ring_(attributes.single_owner, memory(), layout),
        area_{memory().data(), layout.area_size(), layout.stride(), layout.entries} {
    if (attributes.area_added == nullptr) return;
    mpnd_ring_area added = area_;
    check_hook(attributes.area_added(attributes.context, &added), "area_added");
    area_.cookie = added.cookie;
  }

  ~RegisteredRing() {
    if (attributes_.area_removed != nullptr) attributes_.area_removed(attributes_.context, &area_);
  }

  [[nodiscard]] AnyPolicy<BufferRing>& ring() noexcept { return ring_; }
  [[nodiscard]] const mpnd_ring_area& area() const noexcept { return area_; }

 private:
  std::span<std::byte> memory() const noexcept {
    if (attributes_.memory == nullptr) return {own_memory_.data(), own_memory_.size()};
    return {static_cast<std::byte*>(attributes_.memory), attributes_.memory_bytes};
  }

  mpnd_ring_attributes attributes_;
  Mapping own_memory_;
  AnyPolicy<BufferRing> ring_;
  mpnd_ring_area area_;
};

constexpr const char* kKind = "buffer ring";
constinit HandleTable<RegisteredRing, mpnd_ring> rings;

template <class Use>
[[gnu::always_inline]] inline mpnd_status with_ring(mpnd_ring ring, Use&& use) noexcept {
  return guarded([&] { return rings.at(ring, kKind).ring().visit(use); });
}

mpnd_ring_entry entry_at(const auto& ring, uint32_t index) noexcept {
  return {ring.prefix(index).data(), ring.header(index).data(), ring.payload(index).data(), index};
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_ring_create(uint32_t entries, size_t payload_size,
                             const mpnd_ring_attributes* attributes, mpnd_ring* ring) {
  return guarded([&] {
    mpnd_ring& result = required(ring, "ring") = nullptr;
    const mpnd_ring_attributes chosen = read_attributes(attributes);
    const RingLayout layout{chosen.prefix_size, chosen.header_size, payload_size, entries};
    result = rings.add(std::make_unique<RegisteredRing>(layout, chosen), kKind);
  });
}

mpnd_status mpnd_ring_destroy(mpnd_ring ring) {
  return guarded([&] { rings.remove(ring, kKind); });
}

[[gnu::flatten]] mpnd_status mpnd_ring_claim(mpnd_ring ring, mpnd_ring_entry* entry) {
  return with_ring(ring, [&](auto& entries) {
    mpnd_ring_entry& result = required(entry, "entry");
    const std::optional<uint32_t> index = entries.claim();
    if (!index) [[unlikely]] {
      return fail_routinely(MPND_ERR_RETRY, "the buffer ring is full; release an entry");
    }
    result = entry_at(entries, *index);
    return MPND_OK;
  });
}

[[gnu::flatten]] mpnd_status mpnd_ring_release(mpnd_ring ring, uint32_t index) {
  return with_ring(ring, [&](auto& entries) { return entries.release(index); });
}

mpnd_status mpnd_ring_at(mpnd_ring ring, uint32_t index, mpnd_ring_entry* entry) {
  return with_ring(ring, [&](auto& entries) {
    if (index >= entries.layout().entries) return entries.layout().no_such_entry(index);
    required(entry, "entry") = entry_at(entries, index);
    return MPND_OK;
  });
}

mpnd_status mpnd_ring_query(mpnd_ring ring, mpnd_ring_area* area) {
  return guarded([&] { required(area, "area") = rings.at(ring, kKind).area(); });
}
