// Small zeroed records, packed in pages that come and go with demand.
//
// A page's bookkeeping is a slot of a hash table keyed by its address, so a record leads to it in
// constant time, and nothing that a peer can write is ever trusted. Slots are never freed: a vacant
// one looks like a full page, so a thread that acts on old news only finds no room there.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/base/atomics.hpp"
#include "runtime/base/status.hpp"
#include "runtime/doorbell/page_source.hpp"

namespace mpnd {

/// The model checks shrink both parameters, so that a few records span several words and pages.
template <size_t PageSize, uint32_t RecordsPerWord>
class BasicDoorbellPages {
 public:
  static constexpr size_t kSmallRecord = 16;
  static constexpr uint32_t kDefaultMaxPages = 1024;
  static constexpr uint32_t kMostPages = 1U << 20;

  /// `source` outlives this. Raises unless `record_size` is 16 or 64.
  BasicDoorbellPages(PageSource& source, size_t record_size, uint32_t max_pages = kDefaultMaxPages)
      : source_(source),
        record_shift_(checked_shift(record_size)),
        words_((PageSize >> record_shift_) / RecordsPerWord),
        max_pages_(max_pages),
        slots_(checked_slots(max_pages)),
        hash_shift_(64 - std::countr_zero(slots_.size())) {}

  /// Gives back every page, held records or not.
  ~BasicDoorbellPages() {
    for (Slot& slot : slots_) {
      if (slot.memory.load(std::memory_order_relaxed) != nullptr) source_.take_back(page_in(slot));
    }
  }

  /// A zeroed record. Raises what the source raises, or MPND_ERR_LIMIT at `max_pages`.
  [[nodiscard]] std::byte* allocate() {
    for (;;) {
      // Acquire: pairs with the release in list(), and makes the slot's `below` visible.
      const uint64_t top = top_.load(std::memory_order_acquire);
      if ((top & kNone) == kNone) [[unlikely]] {
        return zeroed(open_page());
      }
      if (std::byte* record = claim_in(slots_[top & kNone])) [[likely]] {
        return zeroed(record);
      }
      unlist(top);
    }
  }

  /// Nothing may write to the record from now on: its page may go back to the source.
  mpnd_status release(const void* record) noexcept {
    Slot* slot = slot_of(record);
    if (slot == nullptr) [[unlikely]] {
      return no_such_record(record);
    }
    const size_t index = reinterpret_cast<uintptr_t>(record) % PageSize >> record_shift_;
    const uint64_t bit = uint64_t{1} << index % RecordsPerWord;
    Atomic<uint64_t>& word = slot->free[index / RecordsPerWord];
    uint64_t free = 0;
    for (;; give_way()) {
      free = word.load(std::memory_order_relaxed);
      if ((free & bit) != 0) [[unlikely]] {
        return fail(MPND_ERR_NOT_HELD, "the record at {} is already free; release it once", record);
      }
      // Pairs with the acquires in claim_in() and close(), and ends the caller's use of the record.
      // Sequentially consistent for is_empty().
      if (word.compare_exchange_strong(free, free | bit, std::memory_order_seq_cst,
                                       std::memory_order_relaxed)) [[likely]] {
        break;
      }
    }
    if (free == 0) list(*slot);
    if ((free | bit) == kAllFree && is_empty(*slot)) make_spare(*slot);
    return MPND_OK;
  }

  /// The page of a record that the caller holds, or nothing for a foreign pointer.
  [[nodiscard]] std::optional<DoorbellPage> page_of(const void* record) noexcept {
    const Slot* slot = slot_of(record);
    return slot != nullptr ? std::optional(page_in(*slot)) : std::nullopt;
  }

  /// The failure for a foreign pointer.
  static mpnd_status no_such_record(const void* address) noexcept {
    return fail(MPND_ERR_FOREIGN, "{} is not the start of a record in these doorbell pages",
                address);
  }

  /// Pages in use, the spare included.
  [[nodiscard]] uint32_t pages() const noexcept { return pages_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t record_size() const noexcept { return size_t{1} << record_shift_; }

 private:
  static constexpr uint64_t kAllFree = ~uint64_t{0} >> (64 - RecordsPerWord);
  /// No slot. Also the mask of the slot in `top_`, whose other bits count changes against ABA.
  static constexpr uint32_t kNone = (1U << 24) - 1;
  static_assert(2 * kMostPages < kNone);

  struct alignas(kCacheLine) Slot {
    std::array<Atomic<uint64_t>, PageSize / kSmallRecord / RecordsPerWord> free{};
    Atomic<std::byte*> memory{nullptr};  ///< Null while the slot is vacant.
    Plain<uint64_t> cookie{0};
    Atomic<uint32_t> below{kNone};  ///< The next in the stack of pages that may have room.
    Atomic<bool> listed{false};     ///< In that stack, or being pushed or popped.
  };

  static uint32_t checked_shift(size_t record_size) {
    if (record_size != kSmallRecord && record_size != kCacheLine) {
      raise(MPND_ERR_ARGUMENT, "a doorbell record cannot have {} bytes; use {} or {}", record_size,
            kSmallRecord, kCacheLine);
    }
    return std::countr_zero(record_size);
  }

  /// The table is at most half full, which keeps probes short.
  static size_t checked_slots(uint32_t max_pages) {
    if (max_pages == 0 || max_pages > kMostPages) {
      raise(MPND_ERR_RANGE, "max_pages is {}; use 1 to {}", max_pages, kMostPages);
    }
    return std::bit_ceil(2 * max_pages);
  }

  static DoorbellPage page_in(const Slot& slot) noexcept {
    return {slot.memory.load(std::memory_order_relaxed), slot.cookie};
  }
  static uint64_t with_top(uint64_t top, uint32_t index) noexcept {
    return (top | kNone) + 1 + index;
  }
  uint32_t index_of(const Slot& slot) const noexcept { return &slot - slots_.data(); }

  std::byte* zeroed(std::byte* record) const noexcept {
    std::memset(record, 0, kSmallRecord);
    if (record_size() == kCacheLine) std::memset(record, 0, kCacheLine);
    return record;
  }

  Slot& probe(const void* address, uint32_t step) noexcept {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const size_t home =
        reinterpret_cast<uintptr_t>(address) / PageSize * kGoldenRatio >> hash_shift_;
    return slots_[(home + step) & (slots_.size() - 1)];
  }

  Slot* slot_of(const void* record) noexcept {
    const auto address = reinterpret_cast<uintptr_t>(record);
    if (address < PageSize || (address & (record_size() - 1)) != 0) return nullptr;
    const auto* memory = reinterpret_cast<const std::byte*>(address - address % PageSize);
    for (uint32_t step = 0;; ++step) {
      Slot& slot = probe(memory, step);
      if (slot.memory.load(std::memory_order_relaxed) == memory) return &slot;
      if (step >= longest_probe_.load(std::memory_order_relaxed)) return nullptr;
    }
  }

  std::byte* claim_in(Slot& slot) noexcept {
    for (uint32_t word = 0; word < words_; ++word) {
      for (uint64_t free; (free = slot.free[word].load(std::memory_order_relaxed)) != 0;
           give_way()) {
        // Acquire: pairs with release() and open_words(). Makes the page visible, and orders the
        // record's last holder before its next.
        if (slot.free[word].compare_exchange_strong(
                free, free & (free - 1), std::memory_order_acquire, std::memory_order_relaxed))
            [[likely]] {
          const size_t index = word * RecordsPerWord + std::countr_zero(free);
          return slot.memory.load(std::memory_order_relaxed) + (index << record_shift_);
        }
      }
    }
    return nullptr;
  }

  /// Makes sure that a page which has just gained room is in the stack.
  [[gnu::noinline]] void list(Slot& slot) noexcept {
    // Both pair with unlist(): it sees the room, and has read `below` before we write it.
    if (slot.listed.exchange(true, std::memory_order_acq_rel)) return;
    uint64_t top = top_.load(std::memory_order_relaxed);
    do {
      slot.below.store(top & kNone, std::memory_order_relaxed);
      // Release: pairs with the acquire in allocate().
    } while (!top_.compare_exchange_strong(top, with_top(top, index_of(slot)),
                                           std::memory_order_release, std::memory_order_relaxed));
  }

  /// Pops a page that was found full, if it is still on top.
  [[gnu::noinline]] void unlist(uint64_t top) noexcept {
    Slot& slot = slots_[top & kNone];
    const uint64_t next = with_top(top, slot.below.load(std::memory_order_relaxed));
    if (!top_.compare_exchange_strong(top, next, std::memory_order_relaxed)) return;
    // Both pair with list(), whose caller may have left the page for us to push.
    slot.listed.exchange(false, std::memory_order_acq_rel);
    for (uint32_t word = 0; word < words_; ++word) {
      if (slot.free[word].load(std::memory_order_relaxed) != 0) return list(slot);
    }
  }

  /// Adds a page, and returns its first record.
  [[gnu::noinline]] std::byte* open_page() {
    const DoorbellPage page = new_page();
    for (uint32_t step = 0;; ++step) {
      Slot& slot = probe(page.memory, step);
      std::byte* vacant = nullptr;
      // Acquire: pairs with the release in retire(), which has read the old cookie by then.
      if (!slot.memory.compare_exchange_strong(vacant, page.memory, std::memory_order_acquire,
                                               std::memory_order_relaxed)) {
        continue;
      }
      slot.cookie = page.cookie;
      uint32_t longest = longest_probe_.load(std::memory_order_relaxed);
      while (longest < step &&
             !longest_probe_.compare_exchange_strong(longest, step, std::memory_order_relaxed)) {
      }
      open_words(slot, words_, kAllFree - 1);
      return page.memory;
    }
  }

  DoorbellPage new_page() {
    uint32_t pages = pages_.load(std::memory_order_relaxed);
    do {
      if (pages == max_pages_) {
        raise(MPND_ERR_LIMIT, "all {} doorbell pages are in use; raise max_pages", max_pages_);
      }
    } while (!pages_.compare_exchange_strong(pages, pages + 1, std::memory_order_relaxed));
    try {
      return source_.supply();
    } catch (...) {
      pages_.fetch_sub(1, std::memory_order_relaxed);
      throw;
    }
  }

  /// Offers the records of the page's first `count` words, of which the very first gets `first`.
  void open_words(Slot& slot, uint32_t count, uint64_t first) noexcept {
    for (uint32_t word = 0; word < count; ++word) {
      // Pairs with the acquire in claim_in(). Sequentially consistent for is_empty().
      slot.free[word].store(word == 0 ? first : kAllFree, std::memory_order_seq_cst);
    }
    list(slot);
  }

  /// Those who free a word or replace the spare write first and look afterwards, all in one
  /// sequentially consistent order. So the last of them sees the page empty, and not the spare.
  bool is_empty(const Slot& slot) const noexcept {
    for (uint32_t word = 0; word < words_; ++word) {
      if (slot.free[word].load(std::memory_order_seq_cst) != kAllFree) return false;
    }
    return true;
  }

  /// The page that emptied last is the spare, and stays so while in use. It displaces the one
  /// before, which goes back if it is empty.
  void make_spare(const Slot& slot) noexcept {
    // Sequentially consistent, both: see is_empty().
    if (spare_.load(std::memory_order_seq_cst) == index_of(slot)) return;
    const uint32_t displaced = spare_.exchange(index_of(slot), std::memory_order_seq_cst);
    if (displaced != kNone && displaced != index_of(slot)) retire(slots_[displaced]);
  }

  [[gnu::noinline]] void retire(Slot& slot) noexcept {
    do {
      if (!is_empty(slot)) return;
    } while (!close(slot));
    const DoorbellPage page = page_in(slot);
    // Release: pairs with the acquire in open_page().
    slot.memory.store(nullptr, std::memory_order_release);
    source_.take_back(page);
    pages_.fetch_sub(1, std::memory_order_relaxed);
  }

  /// Takes every record of an empty page, or none.
  bool close(Slot& slot) noexcept {
    for (uint32_t word = 0; word < words_; ++word) {
      uint64_t free = kAllFree;
      // Acquire: pairs with release(), so that every holder is done with the page.
      if (!slot.free[word].compare_exchange_strong(free, 0, std::memory_order_acquire,
                                                   std::memory_order_relaxed)) {
        if (word > 0) open_words(slot, word, kAllFree);
        return false;
      }
    }
    return true;
  }

  PageSource& source_;
  uint32_t record_shift_;
  uint32_t words_;  ///< Of each slot's bitmap, in use.
  uint32_t max_pages_;
  std::vector<Slot> slots_;
  uint32_t hash_shift_;
  Atomic<uint32_t> longest_probe_{0};  ///< No page is, or ever was, further from its hash.
  Atomic<uint64_t> top_{kNone};
  Atomic<uint32_t> spare_{kNone};
  Atomic<uint32_t> pages_{0};
};

using DoorbellPages = BasicDoorbellPages<kDoorbellPageSize, 64>;

}  // namespace mpnd
