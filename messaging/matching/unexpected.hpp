// The messages that wait for a receive. A search that misses near the front of the list indexes
// them under its mask, as far as they have not been already.
#pragma once

#include <vector>

#include "messaging/matching/keyed_queues.hpp"
#include "runtime/pool/owned_pool.hpp"

namespace mpnd {

struct IndexEntry;

struct Unexpected : Hook {
  uint64_t tag;
  IndexEntry* entries;  ///< One for each mask under which it is indexed.
  mpnd_peer peer;
};

struct IndexEntry : Keyed {
  Unexpected* message;
  IndexEntry* sibling;
  uint64_t handle;
};

class UnexpectedQueue {
 public:
  /// The index takes at most `index_bytes`. If it would need more, searches scan the list.
  UnexpectedQueue(size_t index_bytes, const Settings& settings)
      : entries_("unexpected index", index_bytes / kEntryBytes, settings) {}
  ~UnexpectedQueue() { drop_index(); }

  [[nodiscard]] bool empty() const noexcept { return messages_.empty(); }
  [[nodiscard]] Unexpected& oldest() const noexcept { return messages_.front(); }

  void push(Unexpected& message) noexcept {
    message.entries = nullptr;
    messages_.push_back(message);
  }

  /// The oldest message that matches, or null.
  Unexpected* find(const Pattern& pattern);
  void remove(Unexpected& message) noexcept;

 private:
  /// With its share of the buckets, which are at worst a quarter full.
  static constexpr size_t kEntryBytes = sizeof(IndexEntry) + 4 * sizeof(void*);
  static constexpr size_t kMostMasks = 64;

  struct MaskInUse {
    Mask mask;
    Unexpected* last_indexed;
  };

  Unexpected* look_up(const Pattern& pattern) noexcept;
  Unexpected* search(const Pattern& pattern);
  bool index_under(Mask mask);
  void unindex(Unexpected& message) noexcept;
  void drop_index() noexcept;

  List<Unexpected> messages_;
  std::vector<MaskInUse> masks_;
  KeyedQueues index_;
  OwnedPool<IndexEntry> entries_;
};

}  // namespace mpnd
