// A hash table of first-in, first-out queues, one for each pattern. Only the oldest item of each is
// chained in its bucket, so any number of equal patterns slows no other down.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "messaging/matching/list.hpp"
#include "messaging/matching/pattern.hpp"

namespace mpnd {

/// Its hook joins it to the others with the same pattern.
struct Keyed : Hook {
  Pattern pattern;
  Keyed* next_in_bucket;
};

class KeyedQueues {
 public:
  [[nodiscard]] Keyed* oldest(const Pattern& pattern) noexcept { return link_to(pattern); }

  /// Makes sure that the next push() has room.
  void reserve() {
    if (queues_ > last_ / 2) [[unlikely]] {
      grow();
    }
  }

  void push(Keyed& item) noexcept {
    Keyed*& first = link_to(item.pattern);
    if (first != nullptr) return item.link_before(*first);
    item.stand_alone();
    item.next_in_bucket = nullptr;
    first = &item;
    ++queues_;
  }

  void remove(Keyed& item) noexcept {
    Keyed*& first = link_to(item.pattern);
    if (item.next == &item) {
      first = item.next_in_bucket;
      --queues_;
      return;
    }
    item.unlink();
    if (first != &item) return;
    first = static_cast<Keyed*>(item.next);
    first->next_in_bucket = item.next_in_bucket;
  }

  /// Slow: for when a peer or the endpoint ends. `visit` must not change the table.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Keyed* first : buckets_) {
      for (; first != nullptr; first = first->next_in_bucket) {
        Hook* item = first;
        do visit(static_cast<Keyed&>(*item));
        while ((item = item->next) != first);
      }
    }
  }

 private:
  static constexpr size_t kFewestBuckets = 16;

  Keyed*& bucket_of(const Pattern& pattern) noexcept {
    // Neighbouring tags get neighbouring buckets, and so never collide. All else picks where in
    // the table their run starts.
    constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
    const uint64_t tag = pattern.tag ^ pattern.ignore;
    const uint64_t rest = ((tag | last_) + (pattern.ignore * 3 + pattern.peer) * kOdd) * kOdd;
    return buckets_[(tag + (rest >> shift_)) & last_];
  }

  /// The pointer to the pattern's oldest item, or the null one that ends its bucket.
  Keyed*& link_to(const Pattern& pattern) noexcept {
    Keyed** link = &bucket_of(pattern);
    while (*link != nullptr && (*link)->pattern != pattern) link = &(*link)->next_in_bucket;
    return *link;
  }

  [[gnu::noinline]] void grow() {
    const auto old = std::exchange(buckets_, std::vector<Keyed*>(buckets_.size() * 2));
    --shift_;
    last_ = buckets_.size() - 1;
    for (Keyed* first : old) {
      while (first != nullptr) {
        Keyed* item = std::exchange(first, first->next_in_bucket);
        item->next_in_bucket = std::exchange(bucket_of(item->pattern), item);
      }
    }
  }

  std::vector<Keyed*> buckets_{kFewestBuckets};
  int shift_ = 64 - std::countr_zero(kFewestBuckets);
  size_t last_ = kFewestBuckets - 1;
  size_t queues_ = 0;
};

}  // namespace mpnd
