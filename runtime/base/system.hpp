// Owners for what the kernel hands out, and the few system facts that every part needs.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace mpnd {

/// Repeats a system call that a signal interrupted.
template <class Call>
auto uninterrupted(Call&& call) {
  for (;;) {
    const auto result = call();
    if (result != -1 || errno != EINTR) return result;
  }
}

/// `unit` is a power of two.
constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) & ~(unit - 1); }

/// Whether `length` bytes at `offset` lie within `size` bytes. Cannot overflow.
constexpr bool within(uint64_t offset, uint64_t length, uint64_t size) {
  return offset <= size && length <= size - offset;
}

size_t page_size() noexcept;

/// From the kernel's generator, so fit for keys.
uint64_t random_word();

/// The soft limit on `resource`, such as RLIMIT_AS. UINT64_MAX if there is none.
uint64_t limit_on(int resource) noexcept;

/// The bytes that `ulimit -v` still allows this process to map.
uint64_t address_space_left() noexcept;

/// Keeps a host's LeakSanitizer from reporting a heap object that is never freed, or whose only
/// pointer is where it does not look.
void exempt_from_leak_check(const void* object) noexcept;

class Descriptor {
 public:
  Descriptor() = default;
  /// Takes the result of the system call `action`, and raises if that failed.
  Descriptor(int number, const char* action);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

enum class Access { kNone, kReadWrite };

class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  /// Private, zeroed memory that costs nothing until it is touched.
  static Mapping anonymous(size_t size);
  /// Part of a file, shared. A forked child does not inherit it, and so cannot write to it.
  static Mapping shared(int file, uint64_t offset, size_t size, Access access = Access::kReadWrite);

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] size_t size() const noexcept { return bytes_.size(); }

 private:
  Mapping(size_t size, Access access, int flags, int file, uint64_t offset);

  std::span<std::byte> bytes_;
};

/// A file in memory that has no name and can never shrink, so no mapping of it is cut short.
class SharedFile {
 public:
  /// `label` shows in /proc/PID/maps. Raises, and sends no signal, if `size` exceeds `ulimit -f`.
  SharedFile(const char* label, uint64_t size);
  /// Takes a peer's file. Raises unless it is sealed against shrinking.
  explicit SharedFile(Descriptor file);

  void grow(uint64_t size);
  /// Gives a range its pages, so that touching it cannot raise SIGBUS.
  void back(uint64_t offset, uint64_t size) const;
  /// Returns a range's pages to the system.
  void discard(uint64_t offset, uint64_t size) const noexcept;
  /// Raises if the range is not inside the file.
  [[nodiscard]] Mapping map(uint64_t offset, size_t size, Access access = Access::kReadWrite) const;

  [[nodiscard]] int descriptor() const noexcept { return file_.get(); }
  [[nodiscard]] uint64_t size() const noexcept { return size_; }

 private:
  Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace mpnd
