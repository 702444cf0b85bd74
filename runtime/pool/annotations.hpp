// Tells ASan, TSan and Valgrind which objects are held. The tools are found at run time, so a host
// that uses one needs no special build of the library.
#pragma once

#include <cstddef>
#include <span>

namespace mpnd {

class Annotations {
 public:
  using Bytes = std::span<std::byte>;

  /// The least alignment at which the tool in use can tell neighbours apart.
  static size_t alignment() noexcept;

  /// The most that the tool in use lets each of many pools reserve.
  static size_t address_space_share() noexcept;

  /// `constructed` says that a free object keeps its contents.
  Annotations(Bytes range, bool wanted, bool constructed) noexcept;
  Annotations(const Annotations&) = delete;
  ~Annotations();

  [[nodiscard]] Bytes range() const noexcept { return range_; }
  /// If not, the calls below do nothing.
  [[nodiscard]] bool active() const noexcept { return active_; }

  void got(Bytes object) const noexcept;
  void put(Bytes object) const noexcept;
  /// Free objects, which it is an error to touch.
  void forbid(Bytes bytes) const noexcept;
  /// Memory that is about to leave the pool.
  void allow(Bytes bytes) const noexcept;

 private:
  Bytes range_;
  bool active_;
  bool constructed_;
};

}  // namespace mpnd
