// An owning message buffer. See buffer.h.
#pragma once

#include <millpond/buffer.h>

#include <cstddef>
#include <millpond/error.hpp>
#include <utility>

namespace millpond {

/// A contiguous range of bytes, so it converts to std::span.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : size_(size) { check(mpnd_buffer_get(size, &data_)); }
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) mpnd_buffer_put(data_);
  }

  /// Takes over a buffer from mpnd_buffer_get() or release(), of which `size` bytes are in use.
  [[nodiscard]] static Buffer adopt(void* buffer, size_t size) noexcept {
    Buffer owner;
    owner.data_ = buffer;
    owner.size_ = size;
    return owner;
  }

  /// Leaves this empty, and the caller to put the buffer or give it away.
  [[nodiscard]] void* release() noexcept {
    size_ = 0;
    return std::exchange(data_, nullptr);
  }

  [[nodiscard]] std::byte* data() const noexcept { return static_cast<std::byte*>(data_); }
  [[nodiscard]] size_t size() const noexcept { return size_; }
  [[nodiscard]] std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] std::byte* end() const noexcept { return data() + size_; }
  explicit operator bool() const noexcept { return data_ != nullptr; }

  [[nodiscard]] size_t capacity() const {
    size_t bytes = 0;
    if (data_ != nullptr) check(mpnd_buffer_capacity(data_, &bytes));
    return bytes;
  }

  /// Gives the memory of all free buffers back to the system, and says how many bytes that was.
  static size_t trim() {
    size_t bytes = 0;
    check(mpnd_buffer_trim(&bytes));
    return bytes;
  }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace millpond
