#include "runtime/buffers/buffers.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <millpond/error.hpp>
#include <mutex>
#include <vector>

#include "numa/topology.hpp"
#include "runtime/base/fork.hpp"
#include "runtime/base/status.hpp"
#include "runtime/buffers/large_buffers.hpp"
#include "runtime/buffers/size_class.hpp"
#include "runtime/buffers/slice.hpp"

namespace mpnd {
namespace {

/// A size class takes slices of the arena as it needs them, so any one class can fill the arena,
/// and a buffer's offset says which pool it is from. Each node takes its own: the pool of a full
/// slice would borrow from another node, though the arena had room.
class Buffers {
 public:
  explicit Buffers(Arena& arena)
      : base_(reinterpret_cast<uintptr_t>(arena.base())),
        by_node_(arena.places_pages()),
        slice_shift_(std::countr_zero(slice_bytes_for(arena))),
        largest_pooled_(slice_bytes() / kFewestBuffersInSlice),
        slices_(arena.size() >> slice_shift_),
        likely_pools_(static_cast<size_t>(topology_.memory_nodes().back()) + 1),
        arena_(arena),
        large_(arena) {}

  /// The pool that last had buffers of this size for the caller's node, or null.
  [[nodiscard]] mpnd_pool likely_pool(size_t size) noexcept {
    if (size > largest_pooled_) return nullptr;
    // Acquire: pairs with the release in get_from_slices(), and makes the pool visible.
    return likely(callers_node(), size_class_of(size, page_)).load(std::memory_order_acquire);
  }

  /// Raises on failure.
  void* get(size_t size) {
    void* pooled = size <= largest_pooled_ ? get_pooled(size_class_of(size, page_)) : nullptr;
    return pooled != nullptr ? pooled : large_.get(size);
  }

  mpnd_status put(void* buffer) noexcept {
    if (const Slice* slice = slice_around(buffer)) [[likely]] {
      return mpnd_pool_put(slice->pool(), buffer);
    }
    return large_.put(buffer);
  }

  size_t held_capacity(const void* buffer) noexcept {
    if (const Slice* slice = slice_around(buffer)) {
      return slice->holds(buffer) ? slice->buffer_size() : 0;
    }
    return Arena::offset_of(buffer, 1) ? large_.held_capacity(buffer) : 0;
  }

  size_t trim() {
    size_t total = large_.trim();
    for (size_t index = 0; index < slices_.size(); ++index) {
      size_t bytes = 0;
      if (const Slice* slice = slice_at(index)) {
        millpond::check(mpnd_pool_trim(slice->pool(), &bytes));
      }
      total += bytes;
    }
    return total;
  }

 private:
  static constexpr size_t kSlicesPerNode = 256;
  static constexpr size_t kMostSlices = 1024;
  static constexpr size_t kLargestSlice = 4ULL << 30;
  static constexpr size_t kFewestBuffersInSlice = 16;
  static constexpr size_t kClasses = size_class_of(kLargestSlice / kFewestBuffersInSlice, 1) + 1;

  [[nodiscard]] size_t slice_bytes_for(const Arena& arena) const noexcept {
    const size_t nodes = by_node_ ? topology_.memory_nodes().size() : 1;
    const size_t slices = std::min(std::bit_ceil(nodes) * kSlicesPerNode, kMostSlices);
    return std::clamp(std::bit_ceil(arena.size()) / slices, Arena::kGranule, kLargestSlice);
  }

  [[nodiscard]] size_t slice_bytes() const noexcept { return size_t{1} << slice_shift_; }

  [[nodiscard]] size_t index_of(const void* address) const noexcept {
    return (reinterpret_cast<uintptr_t>(address) - base_) >> slice_shift_;
  }

  [[nodiscard]] const Slice* slice_at(size_t index) const noexcept {
    // Acquire: pairs with the release in add_slice(), and makes the slice visible.
    return index < slices_.size() ? slices_[index].load(std::memory_order_acquire) : nullptr;
  }

  [[nodiscard]] const Slice* slice_around(const void* address) const noexcept {
    return slice_at(index_of(address));
  }

  [[nodiscard]] numa::Node callers_node() const noexcept {
    return by_node_ ? topology_.current_node() : numa::Node{0};
  }

  std::atomic<mpnd_pool>& likely(numa::Node node, size_t size_class) noexcept {
    return likely_pools_[static_cast<size_t>(node)][size_class];
  }

  /// Null if the class is exhausted on every node, and the arena has no whole slice left.
  void* get_pooled(size_t size_class) {
    const numa::Node node = callers_node();
    for (bool grown = true; grown;) {
      const size_t seen = slices_added_;
      if (void* buffer = get_from_slices(node, size_class)) return buffer;
      grown = add_slice(node, size_class, seen);
    }
    for (const numa::Node lender : topology_.by_distance(node)) {
      if (lender == node) continue;
      if (void* buffer = get_from_slices(lender, size_class)) return buffer;
    }
    return nullptr;
  }

  void* get_from_slices(numa::Node node, size_t size_class) {
    for (size_t index = 0; index < slices_.size(); ++index) {
      const Slice* slice = slice_at(index);
      if (slice == nullptr || !slice->serves(node, size_of_class(size_class))) continue;
      void* buffer = nullptr;
      const mpnd_status status = mpnd_pool_get(slice->pool(), &buffer);
      if (status == MPND_ERR_EMPTY) continue;
      millpond::check(status);
      // Release: pairs with the acquire in likely_pool().
      likely(node, size_class).store(slice->pool(), std::memory_order_release);
      return buffer;
    }
    return nullptr;
  }

  /// Adds none if another thread has added one since the caller looked.
  bool add_slice(numa::Node node, size_t size_class, size_t seen) {
    const std::scoped_lock lock(mutex_);
    if (slices_added_ != seen) return true;
    try {
      auto* slice = new Slice(arena_, slice_bytes(), node, size_of_class(size_class));
      // Release: pairs with the acquire in slice_at().
      slices_[index_of(slice->start())].store(slice, std::memory_order_release);
    } catch (const millpond::Error& error) {
      if (error.status() != MPND_ERR_LIMIT) throw;
      return false;
    }
    ++slices_added_;
    return true;
  }

  const numa::Topology& topology_ = numa::Topology::system();
  uintptr_t base_;
  bool by_node_;
  int slice_shift_;
  size_t largest_pooled_;
  size_t page_ = page_size();
  std::vector<std::atomic<Slice*>> slices_;
  std::vector<std::array<std::atomic<mpnd_pool>, kClasses>> likely_pools_;  ///< By node number.
  Arena& arena_;
  std::mutex mutex_;  ///< Held to add a slice.
  std::atomic<size_t> slices_added_{0};
  LargeBuffers large_;
};

constinit std::atomic<Buffers*> current_buffers{};

Buffers* existing_buffers() noexcept {
  // Acquire: pairs with the exchange in buffers(), and makes the object visible.
  return current_buffers.load(std::memory_order_acquire);
}

void abandon_buffers() { exempt_from_leak_check(current_buffers.exchange(nullptr)); }

Buffers& buffers() {
  Buffers* existing = existing_buffers();
  if (existing != nullptr) return *existing;
  run_in_forked_children<abandon_buffers>();
  auto created = std::make_unique<Buffers>(Arena::instance());
  const bool first = current_buffers.compare_exchange_strong(existing, created.get());
  return first ? *created.release() : *existing;
}

[[gnu::cold, gnu::noinline]] mpnd_status get_slowly(size_t size, void** buffer) noexcept {
  return guarded([&] {
    void*& result = required(buffer, "buffer") = nullptr;
    result = buffers().get(size);
  });
}

}  // namespace

std::byte* get_buffer(size_t size) noexcept {
  void* buffer = nullptr;
  mpnd_buffer_get(size, &buffer);
  return static_cast<std::byte*>(buffer);
}

mpnd_status put_buffer(void* buffer) noexcept {
  if (Buffers* all = existing_buffers()) [[likely]] {
    return all->put(buffer);
  }
  return fail(MPND_ERR_FOREIGN, "{} is not a message buffer: this process has none", buffer);
}

size_t held_capacity(const void* buffer) noexcept {
  Buffers* all = existing_buffers();
  return all != nullptr ? all->held_capacity(buffer) : 0;
}

}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_buffer_get(size_t size, void** buffer) {
  Buffers* all = existing_buffers();
  mpnd_pool pool = all != nullptr ? all->likely_pool(size) : nullptr;
  if (pool != nullptr && mpnd_pool_get(pool, buffer) == MPND_OK) [[likely]] {
    return MPND_OK;
  }
  return get_slowly(size, buffer);
}

mpnd_status mpnd_buffer_put(void* buffer) { return put_buffer(buffer); }

mpnd_status mpnd_buffer_capacity(const void* buffer, size_t* capacity) {
  return guarded([&] {
    required(capacity, "capacity") = held_capacity(buffer);
    if (*capacity != 0) return MPND_OK;
    return Arena::offset_of(buffer, 1)
               ? fail(MPND_ERR_NOT_HELD, "{} is not the start of a held buffer", buffer)
               : fail(MPND_ERR_FOREIGN, "{} is not a message buffer", buffer);
  });
}

mpnd_status mpnd_buffer_trim(size_t* bytes) {
  return guarded([&] {
    Buffers* all = existing_buffers();
    const size_t trimmed = all != nullptr ? all->trim() : 0;
    if (bytes != nullptr) *bytes = trimmed;
  });
}
