// Address space that becomes memory from its start, as far as it is needed.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace mpnd {

inline constexpr size_t kHugePage = 2 << 20;

/// Until it is committed a range is inaccessible, so it takes no memory, even under strict
/// overcommit or mlockall.
class Reservation {
 public:
  /// `alignment` is a power of two, and the unit in which the range is committed.
  Reservation(size_t bytes, size_t alignment);
  explicit Reservation(size_t bytes) : Reservation(bytes, 1) {}
  Reservation(const Reservation&) = delete;
  ~Reservation();

  template <class T = std::byte>
  [[nodiscard]] T* data() const noexcept {
    return reinterpret_cast<T*>(bytes_.data());
  }

  /// Makes the first `bytes` usable. They start as zeros. Any thread may call this. Returns the
  /// bytes that this call added.
  size_t commit(size_t bytes);

  /// If `huge`, asks for huge pages past the first one's worth, so that a pool that stays small
  /// stays cheap. The kernel uses ordinary pages whenever it has no others.
  void choose_pages(bool huge) const noexcept;

 private:
  std::span<std::byte> bytes_;
  size_t unit_;
  std::atomic<size_t> committed_{0};
};

/// The most address space that one default reservation should take, given `ulimit -v`.
size_t address_space_share();

/// Makes `word` at least `value`, and returns by how much it rose.
inline size_t raise_to(std::atomic<size_t>& word, size_t value) noexcept {
  for (size_t seen = word; seen < value;) {
    if (word.compare_exchange_weak(seen, value)) return value - seen;
  }
  return 0;
}

}  // namespace mpnd
