// Which of a fixed number of slots are held. Slots are claimed in rotation.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/base/policy.hpp"

namespace mpnd {

/// The model checks narrow `SlotsPerWord`, so that a few slots span several words.
template <class Policy, uint32_t SlotsPerWord = 32>
class SlotBitmap {
  static_assert(SlotsPerWord <= 32);

 public:
  /// `count` is at least 1.
  explicit SlotBitmap(uint32_t count) : words_((count - 1) / SlotsPerWord + 1), count_(count) {
    for (uint32_t first = 0; first < count; first += SlotsPerWord) {
      const uint32_t slots = std::min(count - first, SlotsPerWord);
      word_of(first).store((uint64_t{1} << slots) - 1, std::memory_order_relaxed);
    }
  }

  /// The next free slot, or nothing if at some moment during the call all were held.
  [[nodiscard]] std::optional<uint32_t> claim() noexcept {
    uint32_t slot = cursor_.load(std::memory_order_relaxed);
    const uint64_t word = word_of(slot).load(std::memory_order_relaxed);
    if ((word & bit_of(slot)) == 0 || !try_claim(slot, word)) [[unlikely]] {
      slot = search(/*lost_race=*/(word & bit_of(slot)) != 0);
      if (slot == count_) return std::nullopt;
    }
    return slot;
  }

  /// False, and nothing changes, if the slot is not held. `slot` is below count().
  [[nodiscard]] bool release(uint32_t slot) noexcept {
    for (;; give_way()) {
      uint64_t word = word_of(slot).load(std::memory_order_relaxed);
      if ((word & bit_of(slot)) != 0) [[unlikely]] {
        return false;
      }
      // Release: pairs with the acquire in try_claim(), and ends this holder's use of the slot.
      if (word_of(slot).compare_exchange_strong(word, word + bit_of(slot) + kOneRelease,
                                                std::memory_order_release,
                                                std::memory_order_relaxed)) [[likely]] {
        return true;
      }
    }
  }

  [[nodiscard]] uint32_t count() const noexcept { return count_; }

  /// Exact while no other thread claims or releases.
  [[nodiscard]] uint32_t held() const noexcept {
    uint32_t held = count_;
    for (const Word& word : words_)
      held -= std::popcount(free_in(word.load(std::memory_order_relaxed)));
    return held;
  }

 private:
  /// The low half has a bit set for each free slot. The high half counts releases.
  using Word = Policy::template Word<uint64_t>;
  static constexpr uint64_t kOneRelease = uint64_t{1} << 32;

  static uint32_t free_in(uint64_t word) noexcept { return static_cast<uint32_t>(word); }
  static uint64_t bit_of(uint32_t slot) noexcept { return uint64_t{1} << slot % SlotsPerWord; }
  Word& word_of(uint32_t slot) noexcept { return words_[slot / SlotsPerWord]; }

  bool try_claim(uint32_t slot, uint64_t word) noexcept {
    // Acquire: pairs with the release in release(), so the last holder is done with the slot.
    if (!word_of(slot).compare_exchange_strong(word, word - bit_of(slot), std::memory_order_acquire,
                                               std::memory_order_relaxed)) [[unlikely]] {
      return false;
    }
    cursor_.store(slot + 1 == count_ ? 0 : slot + 1, std::memory_order_relaxed);
    return true;
  }

  /// Claims the first free slot from the cursor on, or returns count(). A lap can miss a slot that
  /// is freed behind it, so only two laps with no release between them prove that all are held.
  [[gnu::noinline]] uint32_t search(bool lost_race) noexcept {
    for (std::optional<uint64_t> last_lap;;) {
      if (lost_race) give_way();
      uint64_t lap = 0;
      const auto [slot, word] = find_free(lap);
      if (slot != count_) {
        lost_race = !try_claim(slot, word);
        if (!lost_race) return slot;
      } else if (!Policy::kConcurrent || lap == last_lap) {
        return count_;
      } else {
        last_lap = lap;
        lost_race = false;
      }
    }
  }

  /// One lap, which ends on the word that it starts in. Adds the releases that it sees to `lap`.
  std::pair<uint32_t, uint64_t> find_free(uint64_t& lap) noexcept {
    const uint32_t cursor = cursor_.load(std::memory_order_relaxed);
    uint32_t index = cursor / SlotsPerWord;
    uint64_t wanted = -bit_of(cursor);
    for (size_t step = 0; step <= words_.size(); ++step) {
      const uint64_t word = words_[index].load(std::memory_order_relaxed);
      if (const uint32_t found = free_in(word & wanted); found != 0) {
        return {index * SlotsPerWord + std::countr_zero(found), word};
      }
      if (step > 0) lap += word;
      wanted = ~uint64_t{0};
      if (++index == words_.size()) index = 0;
    }
    return {count_, 0};
  }

  std::vector<Word> words_;
  uint32_t count_;
  Policy::template Word<uint32_t> cursor_{0};  ///< Only a hint of where to look first.
};

}  // namespace mpnd
