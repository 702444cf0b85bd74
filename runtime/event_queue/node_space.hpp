// Address space for all the nodes that a queue may ever have, so that none moves when it grows.
#pragma once

#include <cstddef>

namespace mpnd {

class NodeSpace {
 public:
  /// Reserves `wanted` bytes. If the system refuses, halves that, down to `needed`, and then
  /// raises.
  NodeSpace(size_t wanted, size_t needed);
  NodeSpace(const NodeSpace&) = delete;
  NodeSpace& operator=(const NodeSpace&) = delete;
  ~NodeSpace();

  /// Makes the first `size` bytes usable, or raises. Several threads may do so at once.
  void commit(size_t size) const;

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] size_t size() const noexcept { return size_; }

 private:
  void* data_;
  size_t size_;
};

}  // namespace mpnd
