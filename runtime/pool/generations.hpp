// One word for each object: whether it is held, how often it has been, and where its home is.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// An object's position in its pool.
using Index = uint32_t;

/// A depot's position among its pool's: one for each NUMA node.
enum class Home : uint32_t {};

/// A word is a generation above a field as wide as an index. Each get and each put adds one to the
/// generation, so it is odd while the object is held. The field is the object's home, but is a link
/// while the object lies loose in a depot. A handle is the word with the index for its field.
///
/// Only whoever has an object writes its word, so plain stores do. This is a view: copy it freely.
class Generations {
 public:
  using Word = Atomic<uint64_t>;

  Generations() = default;
  Generations(Word* words, size_t max_objects, size_t homes)
      : words_(words), step_(std::bit_ceil(std::max(max_objects + 1, homes))), field_(step_ - 1) {}

  [[nodiscard]] uint64_t word(Index index) const noexcept {
    return words_[index].load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool is_held(uint64_t word) const noexcept { return (word & step_) != 0; }
  [[nodiscard]] Home home(uint64_t word) const noexcept { return Home(word & field_); }

  /// `word & state_bits()` equals `held_at(home)` if the object is held and has that home.
  [[nodiscard]] uint64_t state_bits() const noexcept { return step_ | field_; }
  [[nodiscard]] uint64_t held_at(Home home) const noexcept { return step_ | uint64_t(home); }

  /// Makes a free object held, or a held one free. `word` is its word. Returns the new one.
  uint64_t advance(Index index, uint64_t word) const noexcept {
    words_[index].store(word + step_, std::memory_order_relaxed);
    return word + step_;
  }

  /// As advance(), but of two threads that race only one succeeds.
  [[nodiscard]] bool advance_alone(Index index, uint64_t word) const noexcept {
    return words_[index].compare_exchange_strong(word, word + step_, std::memory_order_relaxed);
  }

  /// Readies a free object. Its generation starts from `seed`, or goes on from before a trim.
  void introduce(Index index, Home home, uint64_t seed) const noexcept {
    const uint64_t old = word(index);
    write(index, old != 0 ? old : seed & ~step_, uint32_t(home));
  }

  [[nodiscard]] uint64_t handle(Index index, uint64_t word) const noexcept {
    return (word & ~field_) | index;
  }
  [[nodiscard]] size_t index_in(uint64_t handle) const noexcept { return handle & field_; }

  /// The handle's index must be that of an existing word.
  [[nodiscard]] bool is_live(uint64_t handle) const noexcept {
    return is_held(handle) && (word(index_in(handle)) ^ handle) <= field_;
  }

  [[nodiscard]] uint32_t link(Index index) const noexcept { return word(index) & field_; }
  void set_link(Index index, uint32_t link) const noexcept { write(index, word(index), link); }
  void set_home(Index index, Home home) const noexcept { set_link(index, uint32_t(home)); }

 private:
  void write(Index index, uint64_t generation, uint32_t field) const noexcept {
    words_[index].store((generation & ~field_) | field, std::memory_order_relaxed);
  }

  Word* words_ = nullptr;
  uint64_t step_ = 0;
  uint64_t field_ = 0;
};

}  // namespace mpnd
