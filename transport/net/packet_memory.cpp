#include "transport/net/packet_memory.hpp"

#include <sys/mman.h>

namespace mpnd::net {

PacketArea::PacketArea(Device& device, uint32_t entries)
    : layout{.prefix = device.traits.prefix,
             .payload = device.traits.packet_max,
             .entries = entries},
      mapping(Mapping::anonymous(layout.area_size())) {
  // After a fork, copying on write would take these pages away from the device.
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
  registration = device.enrol({mapping.data(), mapping.size()}, Registration::kLocalWrite);
}

Receives::Receives(Device& device)
    : area(device, device.traits.receives),
      device_(device),
      queue_({.depth = area.layout.entries, .low_water = area.layout.entries * 3 / 4}),
      buffers_(area.layout.entries),
      by_slot_(buffers_.size()) {
  unposted_.reserve(buffers_.size());
  for (uint32_t index = 0; Arrived & buffer : buffers_) {
    buffer.bytes = area.packet(index++);
    free_.push_back({.context = &buffer});
  }
}

void Receives::release(const Arrived& packet) noexcept {
  void* buffer = nullptr;
  queue_.complete(packet.slot, buffer, [&] { low_ = true; });
  free_.push_back({.context = buffer});
}

void Receives::post_free() noexcept {
  queue_.post(free_, [&](size_t) {
    while (const std::optional entry = queue_.take()) {
      Arrived* buffer = by_slot_[entry->slot] = static_cast<Arrived*>(entry->context);
      buffer->slot = entry->slot;
      const auto index = static_cast<uint32_t>(buffer - buffers_.data());
      unposted_.push_back(area.work(index, area.layout.payload, entry->slot));
    }
  });
  free_.clear();
  const auto taken = static_cast<ptrdiff_t>(device_.receive(unposted_));
  unposted_.erase(unposted_.begin(), unposted_.begin() + taken);
  low_ = !unposted_.empty();
}

}  // namespace mpnd::net
