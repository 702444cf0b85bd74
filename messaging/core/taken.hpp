// The buffers that takes have yielded. Any thread may release one, so this has a lock of its own.
#pragma once

#include <millpond/endpoint.h>

#include <atomic>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

namespace mpnd {

class TakenBuffers {
 public:
  struct Entry {
    size_t capacity;
    uint64_t loan = 0;  ///< The lender's handle. 0 for a message buffer of our own.
    mpnd_peer lender = MPND_ANY_PEER;
  };

  void add(void* buffer, Entry entry);
  [[nodiscard]] std::optional<Entry> find(void* buffer);
  /// For a buffer of our own that has found a new owner.
  void forget(void* buffer) noexcept;

  mpnd_status release(void* buffer) noexcept;
  void release_all() noexcept;

  /// Whether there are released loans whose lenders are still to be told.
  [[nodiscard]] bool any_returned() const noexcept {
    return any_returned_.load(std::memory_order_relaxed);
  }
  std::optional<Entry> next_returned() noexcept;

 private:
  void dispose(void* buffer, const Entry& entry) noexcept;

  std::atomic<bool> any_returned_{false};
  std::mutex mutex_;
  std::pmr::unsynchronized_pool_resource nodes_;
  std::pmr::unordered_map<void*, Entry> held_{&nodes_};
  std::vector<Entry> returned_;  ///< Has room for all that are held.
};

}  // namespace mpnd
