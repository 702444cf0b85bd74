// Another process's memory, read while it runs, hangs or is stopped. It may change between two
// reads and within one, so nothing read from it is trusted as a size or as the end of a list.
#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/base/beacon.hpp"

namespace mpnd {

/// What was read makes no sense, as when the process has freed it meanwhile.
struct Changed : std::runtime_error {
  Changed() : std::runtime_error("its memory kept changing while it was read; try again") {}
};

/// A copy of an object's bytes. Every pointer in it is the other process's.
template <class T>
class Image {
 public:
  const T* operator->() const noexcept { return reinterpret_cast<const T*>(bytes_); }
  const T& operator*() const noexcept { return *operator->(); }

 private:
  alignas(T) std::byte bytes_[sizeof(T)];  // NOLINT(bugprone-sizeof-expression): may be a pointer.
};

class Process {
 public:
  /// Throws unless the process exists and the kernel lets us read it.
  explicit Process(pid_t pid);
  Process(const Process&) = delete;
  ~Process();

  /// The roots of one kind: one for each copy of the library. Throws for a copy of another build.
  template <class Root>
  [[nodiscard]] std::vector<const Root*> roots(const Beacon::Kind& kind) const {
    std::vector<const Root*> found;
    for (const Beacon& beacon : beacons_) {
      if (beacon.kind.mark != kind.mark) continue;
      check_build(beacon, kind);
      found.push_back(static_cast<const Root*>(beacon.root));
    }
    return found;
  }
  [[nodiscard]] bool has_beacons() const noexcept { return !beacons_.empty(); }

  template <class T>
  [[nodiscard]] Image<T> read(const T* from) const {
    Image<T> image;
    copy(&image, from, sizeof image);
    return image;
  }

  template <class T>
  [[nodiscard]] std::vector<Image<T>> read(const T* from, size_t count) const {
    if (count > kLongestRead / sizeof(Image<T>)) throw Changed();
    std::vector<Image<T>> images(count);
    copy(images.data(), from, count * sizeof(Image<T>));
    return images;
  }

  /// Cut short if it is long, and safe to print on a terminal.
  [[nodiscard]] std::string text(const char* from) const;

 private:
  static constexpr size_t kLongestRead = 64 << 20;

  void copy(void* into, const void* from, size_t size) const;
  void search(uintptr_t start, uintptr_t end);
  void check_build(const Beacon& beacon, const Beacon::Kind& kind) const;

  int memory_;
  std::vector<Beacon> beacons_;
};

}  // namespace mpnd
