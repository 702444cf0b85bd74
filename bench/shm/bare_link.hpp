// The least that two processes can do to pass a message: copy it into shared memory, set a number
// beside it, and copy it out. There is no matching, no check and no flow control.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <system_error>

#include "bench/harness/harness.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {

/// A ring for each direction, which holds more than a round of the shape, and a region for
/// one-sided access. Make it before the team that shares it.
class BareMemory {
 public:
  static constexpr size_t kLine = 64;

  explicit BareMemory(const Shape& shape)
      : stride_((shape.size + sizeof(uint64_t) + kLine - 1) / kLine * kLine),
        slots_(std::bit_ceil(std::max(2 * shape.window, kRingBytes / stride_))),
        start_(mmap(nullptr, bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (start_ == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  }
  BareMemory(const BareMemory&) = delete;
  ~BareMemory() { munmap(start_, bytes()); }

  [[nodiscard]] std::byte* slot(unsigned sender, uint64_t number) const {
    return static_cast<std::byte*>(start_) + (sender * slots_ + (number & (slots_ - 1))) * stride_;
  }
  [[nodiscard]] std::byte* region() const { return slot(2, 0); }

 private:
  static constexpr size_t kRingBytes = 64 << 10;

  [[nodiscard]] size_t bytes() const { return 3 * slots_ * stride_; }

  size_t stride_;
  size_t slots_;
  void* start_;
};

/// Messages arrive in the order sent, whatever their tags.
class BareLink {
 public:
  using Request = std::optional<Bytes>;  ///< Where a receive's message goes.

  BareLink(const Rank& rank, const BareMemory& memory) : memory_(memory), self_(rank.index()) {}

  [[nodiscard]] std::byte* region() const { return memory_.region(); }

  void send(unsigned /*peer*/, uint64_t /*tag*/, Bytes message) {
    std::byte* slot = memory_.slot(self_, ++sent_);
    copy(slot + sizeof(uint64_t), message.data(), message.size());
    // Release: pairs with the acquire in receive(), and makes the payload visible.
    number_in(slot).store(sent_, std::memory_order_release);
  }

  void receive(unsigned peer, uint64_t /*tag*/, Bytes room) {
    std::byte* slot = memory_.slot(peer, ++received_);
    while (number_in(slot).load(std::memory_order_acquire) != received_) continue;
    copy(room.data(), slot + sizeof(uint64_t), room.size());
  }

  void start_send(unsigned peer, uint64_t tag, Bytes message, Request& /*request*/) {
    send(peer, tag, message);
  }

  static void start_receive(unsigned /*peer*/, uint64_t /*tag*/, uint64_t /*ignore*/, Bytes room,
                            Request& request) {
    request = room;
  }

  void wait(std::span<Request> requests) {
    for (const Request& request : requests) {
      if (request) receive(1 - self_, 0, *request);
    }
  }

  static bool progress() { return false; }

  /// A word moves without a call.
  static void copy(std::byte* to, const std::byte* from, size_t length) {
    if (length == 8) {
      std::memcpy(to, from, 8);
    } else if (length != 0) {
      std::memcpy(to, from, length);
    }
  }

  static std::atomic_ref<uint64_t> number_in(std::byte* word) {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(word));
  }

 private:
  const BareMemory& memory_;
  unsigned self_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

}  // namespace bench
