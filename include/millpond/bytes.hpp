// The memory that a messaging call reads or writes.
#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

namespace millpond {

/// A view of the bytes of a contiguous range of plain values: an array, a vector, a span, a Buffer.
/// A temporary that owns its elements does not convert, for the operation could outlive it.
template <class Void>
class BasicBytes {
 public:
  BasicBytes() = default;
  BasicBytes(Void* data, size_t size) noexcept : data_(data), size_(size) {}

  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range> &&
                 std::is_trivially_copyable_v<std::ranges::range_value_t<Range>> &&
                 std::is_convertible_v<decltype(std::ranges::data(std::declval<Range&>())), Void*>
  BasicBytes(Range&& range) noexcept  // NOLINT(bugprone-forwarding-reference-overload)
      : data_(std::ranges::data(range)),
        size_(std::ranges::size(range) * sizeof(std::ranges::range_value_t<Range>)) {}

  [[nodiscard]] Void* data() const noexcept { return data_; }
  [[nodiscard]] size_t size() const noexcept { return size_; }

 private:
  Void* data_ = nullptr;
  size_t size_ = 0;
};

using Bytes = BasicBytes<void>;
using ConstBytes = BasicBytes<const void>;

/// The bytes of one plain value.
template <class T>
  requires std::is_trivially_copyable_v<T>
auto bytes_of(T& value) noexcept {
  return std::span(&value, 1);
}

}  // namespace millpond
