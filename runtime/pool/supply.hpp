// How free objects move between caches and depots: every slow path of get and put.
#pragma once

#include <optional>
#include <span>

#include "runtime/pool/cache.hpp"
#include "runtime/pool/demand.hpp"

namespace mpnd {

/// What a Supply asks of its pool.
class Source {
 public:
  /// Whether a chunk is vacant.
  [[nodiscard]] virtual bool can_grow() const noexcept = 0;
  /// Stocks `home`'s depot with a vacant chunk, if there still is one. May throw.
  virtual void grow(Home home) = 0;
  /// Lets other threads run. False once this, the `round`th call of one get, is too many.
  virtual bool pause(unsigned round) noexcept = 0;
  virtual void non_empty() noexcept = 0;

 protected:
  ~Source() = default;
};

/// A thread's caches, indexed by home. Empty if it has none.
using Caches = std::span<Cache* const>;

class Supply {
 public:
  /// `owners` is the weakest fence that caches' owners use.
  Supply(Source& source, Depots& depots, Fence owners, size_t max_objects)
      : source_(source),
        depots_(depots),
        owners_(owners),
        plenty_(std::min<int64_t>(4 * depots.magazine_size(), int64_t(max_objects + 1) / 2)) {}

  /// `cache` must outlive every later call.
  void enlist(Cache& cache) noexcept {
    Cache* first = caches_.load(std::memory_order_relaxed);
    do {
      cache.next_ = first;
      // Release: pairs with the acquire in take_back(), and makes the cache visible.
    } while (!caches_.compare_exchange_weak(first, &cache, std::memory_order_release,
                                            std::memory_order_relaxed));
  }

  /// A free object from the first of `homes`, grown if need be, or else from the next that has one.
  /// Nothing if at some moment all were held, or in the hands of a thread that has stopped.
  std::optional<Index> get(Caches own, std::span<const Home> homes) {
    const uint32_t failures = demand_.failures();
    for (unsigned round = 0;;) {
      std::optional<Index> index = get_from(own, homes.front());
      if (!index && source_.can_grow()) {
        grow(homes.front(), failures);
        continue;
      }
      for (size_t next = 1; !index && next < homes.size(); ++next) {
        index = get_from(own, homes[next]);
      }
      if (index) {
        announce_since(failures);
        return index;
      }
      if (is_exhausted(own, round)) return std::nullopt;
    }
  }

  void put(Caches own, Home home, Index index) noexcept {
    if (own.empty()) {
      const IndexSlot slot = index;
      give(home, {&slot, 1});
      announce();
      return;
    }
    Cache& cache = *own[size_t(home)];
    *cache.top() = index;
    if (!cache.push<Fence::kFull>(1)) finish_put(cache);
  }

  /// Follows a push that returned false.
  void finish_put(Cache& cache) noexcept {
    if (!cache.is_open() || !spill(cache)) {
      settle(cache);
      reopen(cache);
    }
    announce();
  }

  /// Empties and closes the caller's own cache.
  void settle(Cache& cache) noexcept {
    std::optional<Depots::Move> move;
    if (cache.is_unsettled()) move.emplace(depots_, cache.home());
    give(cache.home(), cache.settle());
  }

  /// Empties every cache into its depot, whatever its owner is doing.
  void take_back(Caches own) noexcept {
    for (Cache* cache : own) settle(*cache);
    // Acquire: pairs with the release in enlist().
    for (Cache* next = caches_.load(std::memory_order_acquire); next != nullptr;) {
      std::pair<Cache*, uint64_t> claims[kClaimsPerFence];
      size_t count = 0;
      for (; next != nullptr && count < kClaimsPerFence; next = next->next_) {
        if (const uint64_t claim = next->claim()) claims[count++] = {next, claim};
      }
      // If the kernel has begun to refuse, each owner honours the claim at its next call.
      if (count == 0 || !fence_owners()) continue;
      for (const auto& [cache, claim] : std::span(claims, count)) seize(*cache, claim);
    }
  }

  void give(Home home, Cache::Indices indices) noexcept {
    depots_.give(home, indices.data(), indices.size());
    demand_.count(std::ssize(indices), plenty_);
  }

  /// Tells the source if a get has failed and one could now succeed. Call it after giving objects,
  /// and with nothing half done, since the source may get and put.
  void announce() noexcept {
    // Pairs with the last fence in is_exhausted(): it sees the objects, or this sees its failure.
    full_fence();
    if (demand_.is_awaited() && (depots_.survey().stocked || source_.can_grow()) &&
        demand_.answer()) {
      source_.non_empty();
    }
  }

  /// For a caller that has only moved objects about: tells those who failed meanwhile.
  void announce_since(uint32_t failures) noexcept {
    full_fence();
    if (demand_.failures() != failures) announce();
  }

  [[nodiscard]] uint32_t failures() const noexcept { return demand_.failures(); }

 private:
  static constexpr size_t kClaimsPerFence = 64;

  void grow(Home home, uint32_t failures) {
    try {
      const Depots::Move move(depots_, home);
      source_.grow(home);
    } catch (...) {
      announce_since(failures);  // The chunk is vacant again.
      throw;
    }
  }

  std::optional<Index> get_from(Caches own, Home home) noexcept {
    if (!own.empty()) {
      Cache& cache = *own[size_t(home)];
      while (cache.is_open() || (settle(cache), reopen(cache))) {
        if (const IndexSlot* slot = cache.pop<Fence::kFull>(1)) return *slot;
        if (cache.is_open() && !refill(cache)) return std::nullopt;
      }
    }
    const std::optional<Index> index = depots_.take_one(home);
    if (index) demand_.count(-1, plenty_);
    return index;
  }

  /// For a cache that was just seen open and empty.
  bool refill(Cache& cache) noexcept {
    if (depots_.empty(cache.home())) return false;
    const Depots::Move move(depots_, cache.home());
    const uint32_t count = depots_.take(cache.home(), cache.top());
    if (!cache.push<Fence::kFull>(count)) settle(cache);
    return count > 0;
  }

  bool spill(Cache& cache) noexcept {
    const Depots::Move move(depots_, cache.home());
    const IndexSlot* indices = cache.pop<Fence::kFull>(depots_.magazine_size());
    if (indices == nullptr) {
      settle(cache);
      return false;
    }
    depots_.give(cache.home(), indices, depots_.magazine_size());
    return true;
  }

  bool reopen(Cache& cache) noexcept {
    if (demand_.is_scarce() || !cache.reopen(2 * depots_.magazine_size())) return false;
    // Pairs with the first fence in is_exhausted(): it sees the cache open, or this sees its mark.
    full_fence();
    if (!demand_.is_scarce()) return true;
    settle(cache);
    return false;
  }

  bool fence_owners() noexcept {
    if (owners_ == Fence::kLight) return heavy_fence(BarrierScope::kProcess);
    full_fence();
    return true;
  }

  void seize(Cache& cache, uint64_t claim) noexcept {
    const Depots::Move move(depots_, cache.home());
    cache.seize(claim, [&](Cache::Indices indices) { give(cache.home(), indices); });
  }

  /// False if the caller should look again. If true, the source will hear of the next free object.
  bool is_exhausted(Caches own, unsigned& round) noexcept {
    const Demand::State marked = demand_.mark_scarce();
    full_fence();
    take_back(own);
    const Depots::Survey before = depots_.survey();
    if (before.stocked || source_.can_grow() || await_moves(before.moves, round)) return false;
    if (depots_.survey() != before || !demand_.record_failure(marked)) return false;
    full_fence();
    return depots_.survey() == before;
  }

  /// Gives moves under way a little time. Those that outlast it are not waited for again.
  bool await_moves(uint32_t moves, unsigned& round) noexcept {
    const uint32_t stalled = stalled_.load(std::memory_order_relaxed);
    if (moves > stalled && source_.pause(round++)) return true;
    if (moves != stalled) stalled_.store(moves, std::memory_order_relaxed);
    return false;
  }

  Source& source_;
  Depots& depots_;
  Fence owners_;
  int64_t plenty_;
  Atomic<Cache*> caches_{nullptr};
  Atomic<uint32_t> stalled_{0};
  alignas(kCacheLine) Demand demand_;
};

}  // namespace mpnd
