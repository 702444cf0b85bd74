// A lock-free stack of indices, linked through words that the caller supplies.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// A link is the next index plus one, or 0 at the bottom. A thread that is about to lose a race may
/// read a link that is out of date, so links are atomic and are never unmapped.
template <class T>
concept Links =
    requires(const T& links, uint32_t index) { links.set_link(index, links.link(index)); };

/// The head counts its changes, so a pop is fooled only by sleeping through a multiple of 2^32.
class IndexStack {
 public:
  /// Pushes `count` indices, at least one, so that the last is on top.
  void push(const Links auto& links, const auto* indices, uint32_t count) noexcept {
    for (uint32_t at = 1; at < count; ++at) links.set_link(indices[at], indices[at - 1] + 1);
    uint64_t head = head_.load(std::memory_order_relaxed);
    do {
      links.set_link(indices[0], top_of(head));
      // Release: pairs with the acquire in pop(), and publishes the links and what they name.
    } while (!head_.compare_exchange_weak(head, successor(head, indices[count - 1] + 1),
                                          std::memory_order_release, std::memory_order_relaxed));
  }

  void push(const Links auto& links, uint32_t index) noexcept { push(links, &index, 1); }

  std::optional<uint32_t> pop(const Links auto& links) noexcept {
    for (;;) {
      // Acquire: pairs with the release in push().
      uint64_t head = head_.load(std::memory_order_acquire);
      if (top_of(head) == 0) return std::nullopt;
      const uint32_t index = top_of(head) - 1;
      // Release: pairs with the acquire in stamp(), and shows that a move has begun.
      if (head_.compare_exchange_weak(head, successor(head, links.link(index)),
                                      std::memory_order_release, std::memory_order_relaxed)) {
        return index;
      }
    }
  }

  /// Changes with every push and pop. Its low half is 0 if the stack is empty.
  [[nodiscard]] uint64_t stamp() const noexcept {
    // Acquire: pairs with the release in pop().
    return head_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool empty() const noexcept { return top_of(stamp()) == 0; }

 private:
  static uint32_t top_of(uint64_t head) noexcept { return static_cast<uint32_t>(head); }
  static uint64_t successor(uint64_t head, uint32_t top) noexcept {
    return ((head >> 32) + 1) << 32 | top;
  }

  Atomic<uint64_t> head_{0};
};

/// Links that have an array to themselves.
struct LinkArray {
  Atomic<uint32_t>* words;

  [[nodiscard]] uint32_t link(uint32_t index) const noexcept {
    return words[index].load(std::memory_order_relaxed);
  }
  void set_link(uint32_t index, uint32_t link) const noexcept {
    words[index].store(link, std::memory_order_relaxed);
  }
};

}  // namespace mpnd
