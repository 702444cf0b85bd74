// The free objects that no thread has cached: a lock-free depot for each NUMA node.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/pool/generations.hpp"
#include "runtime/pool/index_stack.hpp"

namespace mpnd {

using IndexSlot = Plain<Index>;

/// Arrays in which indices travel together. Only full ones are stored, so a pool needs no more
/// than its objects would fill.
struct Magazines {
  static constexpr uint32_t kLargest = MPND_LANE_SLOTS / 2;

  uint32_t size;
  IndexSlot* slots;
  LinkArray links;

  [[nodiscard]] IndexSlot* slots_of(uint32_t magazine) const noexcept {
    return slots + size_t{magazine} * size;
  }
};

class Depots {
  /// What does not fill a magazine lies loose, linked through the objects' own words. So giving
  /// needs no memory, and cannot fail.
  struct alignas(2 * kCacheLine) Depot {
    IndexStack full;
    IndexStack spare;
    IndexStack loose;
    Atomic<uint64_t> moves{0};  ///< Those under way in the low half, and those ended in the high.
  };

 public:
  /// Lasts while free objects are in a thread's hands, where no other can find them.
  class Move {
   public:
    Move(Depots& depots, Home home) noexcept : moves_(depots.at(home).moves) {
      moves_.fetch_add(1, std::memory_order_relaxed);
    }
    Move(const Move&) = delete;
    // Release: pairs with the acquire in survey(), and shows where the objects went.
    ~Move() { moves_.fetch_add((uint64_t{1} << 32) - 1, std::memory_order_release); }

   private:
    Atomic<uint64_t>& moves_;
  };

  /// Two that are equal show that nothing changed between them.
  struct Survey {
    uint64_t stamp = 0;
    uint32_t moves = 0;
    bool stocked = false;

    bool operator==(const Survey&) const = default;
  };

  Depots(size_t homes, Generations generations, Magazines magazines)
      : generations_(generations), magazines_(magazines), depots_(homes) {}

  [[nodiscard]] uint32_t magazine_size() const noexcept { return magazines_.size; }

  /// Adds the magazines that the objects from `first` to `end` bring with them. Once for each.
  void add_magazines(Home home, Index first, Index end) noexcept {
    for (uint32_t magazine = end / magazines_.size; magazine-- > first / magazines_.size;) {
      at(home).spare.push(magazines_.links, magazine);
    }
  }

  void give(Home home, const IndexSlot* indices, uint32_t count) noexcept {
    for (; count >= magazines_.size; count -= magazines_.size, indices += magazines_.size) {
      const std::optional<uint32_t> magazine = spare_magazine(home);
      if (!magazine) break;
      std::copy_n(indices, magazines_.size, magazines_.slots_of(*magazine));
      at(home).full.push(magazines_.links, *magazine);
    }
    if (count > 0) at(home).loose.push(generations_, indices, count);
  }

  /// Takes up to a magazine's worth, and returns how many. Call it within a Move.
  uint32_t take(Home home, IndexSlot* indices) noexcept {
    const std::optional<uint32_t> magazine = at(home).full.pop(magazines_.links);
    if (!magazine) {
      uint32_t count = 0;
      for (std::optional<Index> index; count < magazines_.size && (index = take_loose(home));) {
        indices[count++] = *index;
      }
      return count;
    }
    std::copy_n(magazines_.slots_of(*magazine), magazines_.size, indices);
    at(home).spare.push(magazines_.links, *magazine);
    return magazines_.size;
  }

  std::optional<Index> take_one(Home home) noexcept {
    if (const std::optional<Index> index = take_loose(home)) return index;
    if (at(home).full.empty()) return std::nullopt;
    const Move move(*this, home);
    IndexSlot indices[Magazines::kLargest];
    const uint32_t count = take(home, indices);
    if (count == 0) return std::nullopt;
    give(home, indices, count - 1);
    return indices[count - 1];
  }

  [[nodiscard]] bool empty(Home home) noexcept {
    return at(home).full.empty() && at(home).loose.empty();
  }

  [[nodiscard]] Survey survey() const noexcept {
    Survey survey;
    for (const Depot& depot : depots_) {
      const uint64_t full = depot.full.stamp();
      const uint64_t loose = depot.loose.stamp();
      // Acquire: pairs with the release in ~Move().
      const uint64_t moves = depot.moves.load(std::memory_order_acquire);
      survey.stamp += (full >> 32) + (loose >> 32) + (moves >> 32);
      survey.moves += static_cast<uint32_t>(moves);
      survey.stocked |= static_cast<uint32_t>(full | loose) != 0;
    }
    return survey;
  }

 private:
  Depot& at(Home home) noexcept { return depots_[size_t(home)]; }

  std::optional<Index> take_loose(Home home) noexcept {
    const std::optional<Index> index = at(home).loose.pop(generations_);
    if (index) generations_.set_home(*index, home);
    return index;
  }

  /// A trimmed chunk can come back on another node, and leave its magazines on the first.
  std::optional<uint32_t> spare_magazine(Home home) noexcept {
    std::optional<uint32_t> magazine = at(home).spare.pop(magazines_.links);
    for (auto other = depots_.begin(); !magazine && other != depots_.end(); ++other) {
      magazine = other->spare.pop(magazines_.links);
    }
    return magazine;
  }

  Generations generations_;
  Magazines magazines_;
  std::vector<Depot> depots_;
};

}  // namespace mpnd
