// One word for each object: whether it is held, how often it has been, and where its home is.
#pragma once

#include <millpond/pool.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "runtime/base/atomics.hpp"

namespace mpnd {

/// An object's position in its pool.
using Index = uint32_t;

/// A depot's position among its pool's: one for each NUMA node.
enum class Home : uint32_t {};

/// Each get and each put adds one to an object's generation, so it is odd while the object is held.
/// A handle is an index below a generation that fills all the other bits. The object's word is the
/// same, rotated so that the generation starts at bit 7 in every pool, which lets the fast paths
/// use constants. In place of the index the word has the object's home, in its lowest bits, or a
/// link while the object lies loose in a depot.
///
/// Only whoever has an object writes its word, so plain stores do. This is a view: copy it freely.
class Generations {
 public:
  using Word = Atomic<uint64_t>;
  static constexpr uint64_t kStep = MPND_GENERATION_STEP;
  static constexpr size_t kMostHomes = kStep;

  Generations() = default;
  constexpr Generations(Word* words, size_t max_objects)
      : words_(words),
        index_mask_(std::max(std::bit_ceil(max_objects + 1), kStep) - 1),
        rotation_(std::countr_one(index_mask_) - std::countr_zero(kStep)) {}

  [[nodiscard]] Word* words() const noexcept { return words_; }
  [[nodiscard]] uint64_t word(size_t index) const noexcept {
    return words_[index].load(std::memory_order_relaxed);
  }
  static bool is_held(uint64_t word) noexcept { return (word & kStep) != 0; }
  static Home home(uint64_t word) noexcept { return Home(word % kStep); }

  /// Makes a free object held, or a held one free. Returns its new word.
  uint64_t advance(size_t index) const noexcept { return write(index, word(index) + kStep); }

  /// As advance(), from `word`. Of two threads that race, only one succeeds.
  [[nodiscard]] bool advance_alone(Index index, uint64_t word) const noexcept {
    return words_[index].compare_exchange_strong(word, word + kStep, std::memory_order_relaxed);
  }

  /// Readies a free object. Its generation starts from `seed`, or goes on from before a trim.
  void introduce(Index index, Home home, uint64_t seed) const noexcept {
    const uint64_t old = word(index);
    write(index, at_home(old != 0 ? old : seed & ~kStep, home));
  }

  [[nodiscard]] uint64_t handle(size_t index, uint64_t word) const noexcept {
    return (std::rotl(word, rotation_) & ~index_mask_) | index;
  }
  [[nodiscard]] size_t index_in(uint64_t handle) const noexcept { return handle & index_mask_; }

  /// The handle one generation on.
  [[nodiscard]] uint64_t after(uint64_t handle) const noexcept { return handle + index_mask_ + 1; }
  /// Gives an object the generation of `handle`, with no load. For a pool that has no homes.
  void assume(uint64_t handle) const noexcept {
    write(index_in(handle), std::rotr(handle, rotation_));
  }

  /// The handle's index must be that of an existing word.
  [[nodiscard]] bool is_live(uint64_t handle) const noexcept {
    const uint64_t current = word(index_in(handle));
    return is_held(current) && (std::rotl(current, rotation_) ^ handle) <= index_mask_;
  }

  [[nodiscard]] uint32_t link(Index index) const noexcept {
    return index_in(std::rotl(word(index), rotation_));
  }
  void set_link(Index index, uint32_t link) const noexcept {
    write(index, std::rotr(handle(link, word(index)), rotation_));
  }
  void set_home(Index index, Home home) const noexcept { write(index, at_home(word(index), home)); }

 private:
  static uint64_t at_home(uint64_t word, Home home) noexcept {
    return word / kStep * kStep | uint64_t(home);
  }

  uint64_t write(size_t index, uint64_t word) const noexcept {
    words_[index].store(word, std::memory_order_relaxed);
    return word;
  }

  Word* words_ = nullptr;
  uint64_t index_mask_ = 0;
  int rotation_ = 0;
};

}  // namespace mpnd
