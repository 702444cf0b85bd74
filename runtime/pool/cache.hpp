// One thread's stack of free objects of one home, which any other thread can take back.
#pragma once

#include <span>

#include "runtime/pool/depots.hpp"

namespace mpnd {

/// The fence between an owner's store to the count and its load of the gate.
enum class Fence {
  kLight,  ///< Free, but thieves must use heavy_fence().
  kFull,
};

/// The owner stores its new count, fences, and reads the gate. A thief shuts the gate, fences, and
/// reads the count. So either the thief sees the new count or the owner sees the gate shut, and a
/// compare-and-swap on the gate then settles who has what. Neither ever waits for the other.
///
///     open --claim--> claimed --seize--> draining --> closed --reopen--> open
///
/// A thief takes the slots below the count that it saw. Until it reopens the cache the owner leaves
/// those alone, and passes whatever lies above them on to the depot.
class Cache {
 public:
  using Indices = std::span<const IndexSlot>;

  explicit Cache(Home home) noexcept : home_(home) {}

  [[nodiscard]] Home home() const noexcept { return home_; }

  // For the owner.

  /// Takes `wanted` indices, which stay readable until the next push. Null, and nothing changes, if
  /// there are too few or the gate is shut. Then settle() is due.
  template <Fence Kind>
  [[nodiscard]] const IndexSlot* pop(uint32_t wanted) noexcept {
    const uint32_t before = count();
    const uint32_t after = before - wanted;  // If it wraps, it is above any limit.
    if (!move_to<Kind>(after)) [[unlikely]] {
      // Release: as in move_to().
      count_.store(before, std::memory_order_release);
      return nullptr;
    }
    return &slots_[after];
  }

  /// Where to write indices before push(). There is always room for one.
  [[nodiscard]] IndexSlot* top() noexcept { return &slots_[count()]; }
  [[nodiscard]] uint32_t count() const noexcept { return count_.load(std::memory_order_relaxed); }
  /// How many indices can be pushed before the cache is full.
  [[nodiscard]] uint32_t room() const noexcept {
    return std::max(limit_in(gate_.load(std::memory_order_relaxed)), count()) - count();
  }

  /// Adds the indices written at top(). False if the cache is now full or the gate is shut. Then
  /// the owner must pop or settle() before it pushes again.
  template <Fence Kind>
  [[nodiscard]] bool push(uint32_t added) noexcept {
    return move_to<Kind>(count() + added);
  }

  [[nodiscard]] bool is_open() const noexcept { return phase() == kOpen; }
  /// Whether settle() may yield objects that other threads count on finding here.
  [[nodiscard]] bool is_unsettled() const noexcept { return phase() <= kClaimed; }

  /// Closes the cache, and returns the indices that no thief has taken.
  [[nodiscard]] Indices settle() noexcept {
    uint64_t gate = gate_.load(std::memory_order_relaxed);
    while (phase_in(gate) <= kClaimed) {
      // Release: pairs with the last fence in is_exhausted(), and shows that a move has begun.
      if (gate_.compare_exchange_weak(gate, shut(gate, kClosed, 0), std::memory_order_release,
                                      std::memory_order_relaxed)) {
        break;
      }
    }
    const uint32_t taken = taken_in(gate);
    const Indices rest(&slots_[taken], count() - taken);
    count_.store(taken, std::memory_order_relaxed);
    return rest;
  }

  /// Opens a settled cache, empty, to hold up to `limit`. False while a thief is still draining it.
  [[nodiscard]] bool reopen(uint32_t limit) noexcept {
    // Acquire: pairs with the release in seize(), so the thief is done with the slots.
    const uint64_t gate = gate_.load(std::memory_order_acquire);
    if (phase_in(gate) != kClosed) return false;
    count_.store(0, std::memory_order_relaxed);
    // Release: pairs with the fence after claim(), so no thief reads a count from before.
    gate_.store((gate / kOpening + 1) * kOpening | limit, std::memory_order_release);
    return true;
  }

  // For thieves.

  /// Shuts the gate. Returns the claim to pass to seize() after a fence, or 0 if it is settled.
  [[nodiscard]] uint64_t claim() noexcept {
    for (;;) {
      uint64_t gate = gate_.load(std::memory_order_relaxed);
      if (phase_in(gate) != kOpen) return phase_in(gate) == kClaimed ? gate : 0;
      const uint64_t claimed = shut(gate, kClaimed, 0);
      if (gate_.compare_exchange_weak(gate, claimed, std::memory_order_relaxed)) return claimed;
    }
  }

  /// Passes the cached indices to `drain`, unless the owner or another thief was quicker.
  void seize(uint64_t claim, auto&& drain) noexcept {
    // Acquire: pairs with the release in move_to(), and makes the slots and the objects visible.
    const uint32_t count = count_.load(std::memory_order_acquire);
    const uint32_t taken = count <= std::size(slots_) ? count : 0;
    // Release: pairs with the last fence in is_exhausted(), and shows that a move has begun.
    if (!gate_.compare_exchange_strong(claim, shut(claim, kDraining, taken),
                                       std::memory_order_release, std::memory_order_relaxed)) {
      return;
    }
    drain(Indices(slots_, taken));
    // Release: pairs with the acquire in reopen().
    gate_.store(shut(claim, kClosed, taken), std::memory_order_release);
  }

 private:
  friend class Supply;
  friend struct Lane;

  // The gate, from its lowest bit: the limit, 0 unless open (32); the count taken (11); the phase
  // (2); and the number of openings (19), which keeps an old claim from passing for a new one.
  enum Phase : uint64_t { kOpen, kClaimed, kDraining, kClosed };
  static constexpr int kTakenShift = 32;
  static constexpr int kPhaseShift = 43;
  static constexpr uint64_t kOpening = uint64_t{1} << 45;
  static constexpr uint32_t kSlots = 2 * Magazines::kLargest + 1;
  static_assert(kSlots < 1 << (kPhaseShift - kTakenShift));

  static uint32_t limit_in(uint64_t gate) noexcept { return static_cast<uint32_t>(gate); }
  static uint32_t taken_in(uint64_t gate) noexcept {
    return gate % (uint64_t{1} << kPhaseShift) >> kTakenShift;
  }
  static Phase phase_in(uint64_t gate) noexcept { return Phase(gate % kOpening >> kPhaseShift); }
  static uint64_t shut(uint64_t gate, Phase phase, uint64_t taken) noexcept {
    return gate / kOpening * kOpening | phase << kPhaseShift | taken << kTakenShift;
  }
  [[nodiscard]] Phase phase() const noexcept {
    return phase_in(gate_.load(std::memory_order_relaxed));
  }

  /// pool_inline.h has the light form again, in C.
  template <Fence Kind>
  bool move_to(uint32_t count) noexcept {
    // Release: pairs with the acquire in seize().
    count_.store(count, std::memory_order_release);
    if constexpr (Kind == Fence::kLight) {
      light_fence();
    } else {
      full_fence();
    }
    return count < limit_in(gate_.load(std::memory_order_relaxed));
  }

  Atomic<uint64_t> gate_{kClosed << kPhaseShift};
  Atomic<uint32_t> count_{0};
  Home home_;
  IndexSlot slots_[kSlots];
  Plain<Cache*> next_{nullptr};  ///< In the list of all of a pool's caches.
};

}  // namespace mpnd
