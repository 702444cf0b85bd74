// The registered memory that packets leave from and arrive in. Its size does not depend on the
// number of peers.
#pragma once

#include <vector>

#include "runtime/base/policy.hpp"
#include "runtime/buffer_ring/buffer_ring.hpp"
#include "runtime/receive_queue/receive_queue.hpp"
#include "transport/net/device.hpp"

namespace mpnd::net {

/// The registration may be undone before the memory goes, so that the device can close in between.
struct PacketArea {
  PacketArea(Device& device, uint32_t entries);

  /// Where the packet starts, after the device's prefix.
  [[nodiscard]] std::byte* packet(uint32_t index) const noexcept {
    return mapping.data() + index * layout.stride() + layout.prefix;
  }
  [[nodiscard]] Work work(uint32_t index, size_t size, uint32_t id) const noexcept {
    return {{packet(index) - layout.prefix, layout.prefix + size}, registration.get(), id};
  }

  RingLayout layout;
  Mapping mapping;
  std::unique_ptr<Registration> registration;
};

/// A packet that has arrived, in its link's list.
struct Arrived {
  Arrived* next;
  const std::byte* bytes;
  uint32_t size;
  uint32_t position;
  uint32_t slot;  ///< In the receive queue, and the id of its work.
};

/// Keeps the device supplied with receives, a batch at a time.
class Receives {
 public:
  explicit Receives(Device& device);

  /// The buffer that the device has filled.
  [[nodiscard]] Arrived& filled(uint32_t slot) const noexcept { return *by_slot_[slot]; }
  void release(const Arrived& packet) noexcept;

  /// Posts the free buffers if the queue has run low.
  void replenish() noexcept {
    if (low_) post_free();
  }

  [[nodiscard]] bool is_short() const noexcept { return 2 * free_.size() >= buffers_.size(); }

  PacketArea area;

 private:
  void post_free() noexcept;

  Device& device_;
  ReceiveQueue<SingleOwner> queue_;
  std::vector<Arrived> buffers_;
  std::vector<Arrived*> by_slot_;
  std::vector<mpnd_receive_entry> free_;
  std::vector<Work> unposted_;  ///< Taken from the queue, and refused by the device for now.
  bool low_ = true;
};

}  // namespace mpnd::net
