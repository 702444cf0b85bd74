// Buffers for messages, and contents that prove which message arrived.
#pragma once

#include <millpond/buffer.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <millpond/error.hpp>
#include <new>
#include <span>

namespace measure {

using Bytes = std::span<std::byte>;

/// How much of a message is written by its sender and checked by its receiver.
enum class Touch { kEnds, kEveryByte };

void write_every_byte(Bytes message, uint64_t number);
void check_every_byte(Bytes message, uint64_t number);
[[noreturn]] void report_damage(uint64_t number, size_t length);

/// Marks `message` as the one with this number.
inline void write_payload(Bytes message, uint64_t number, Touch touch) {
  if (touch == Touch::kEveryByte || message.size() < 8) [[unlikely]] {
    return write_every_byte(message, number);
  }
  std::memcpy(message.data(), &number, 8);
  if (message.size() >= 16) std::memcpy(message.last(8).data(), &number, 8);
}

/// Throws unless `message` is as write_payload left it.
inline void check_payload(Bytes message, uint64_t number, Touch touch) {
  if (touch == Touch::kEveryByte || message.size() < 8) [[unlikely]] {
    return check_every_byte(message, number);
  }
  if (std::memcmp(message.data(), &number, 8) != 0 ||
      (message.size() >= 16 && std::memcmp(message.last(8).data(), &number, 8) != 0)) [[unlikely]] {
    report_damage(number, message.size());
  }
}

enum class Memory { kPooled, kPlain };

struct Shape {
  size_t size = 8;    ///< Of a message.
  size_t window = 1;  ///< Messages in a round.
  Memory memory = Memory::kPooled;
  Touch touch = Touch::kEnds;
  uint64_t tag = 0;
  bool misaligned = false;  ///< Buffers start at odd addresses, which differ between processes.
};

/// Equal buffers, side by side. Each starts a cache line unless the shape says otherwise, and its
/// pages have been touched.
class Buffers {
 public:
  Buffers(size_t count, const Shape& shape)
      : size_(shape.size),
        offset_(shape.misaligned ? 1 + 2 * (getpid() % 31) : 0),
        stride_((size_ + 63) / 64 * 64),
        start_(allocate(offset_ + count * stride_, shape.memory)) {
    std::memset(start_.get(), 0, offset_ + count * stride_);
  }

  Bytes operator[](size_t index) const {
    return {static_cast<std::byte*>(start_.get()) + offset_ + index * stride_, size_};
  }

 private:
  using Owner = std::unique_ptr<void, void (*)(void*)>;
  static constexpr std::align_val_t kPage{4096};

  static Owner allocate(size_t bytes, Memory memory) {
    if (memory == Memory::kPlain) {
      return {operator new(bytes, kPage), [](void* start) { operator delete(start, kPage); }};
    }
    void* buffer = nullptr;
    millpond::check(mpnd_buffer_get(std::max<size_t>(bytes, 1), &buffer));
    return {buffer, [](void* start) { mpnd_buffer_put(start); }};
  }

  size_t size_;
  size_t offset_;
  size_t stride_;
  Owner start_;
};

}  // namespace measure
