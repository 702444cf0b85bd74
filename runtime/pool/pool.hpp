// A pool that any thread may use: all of it but the fast paths, which are in pool_inline.h.
#pragma once

#include "runtime/pool/chunks.hpp"
#include "runtime/pool/seat.hpp"

namespace mpnd {

class Pool final : Source {
 public:
  /// How many can exist at once. A handle's remainder by this is unique among them.
  static constexpr size_t kMostPools = 16384;

  Pool(size_t object_size, const mpnd_pool_attributes& attributes, const Settings& settings,
       const numa::Topology& topology);
  ~Pool();

  /// Before any get or put.
  void set_handle(mpnd_pool handle) noexcept { handle_ = reinterpret_cast<uintptr_t>(handle); }

  [[nodiscard]] const Storage& storage() const noexcept { return storage_; }

  /// Raises if the pool fails to grow.
  mpnd_status get(void*& object);
  mpnd_status put(void* object) noexcept;
  void finish_put(Cache& cache) noexcept { supply_.finish_put(cache); }

  /// Counts failed gets, and wraps.
  [[nodiscard]] uint32_t failures() const noexcept { return supply_.failures(); }
  /// Puts `objects` and nulls them. Calls non_empty only if failures() has gone past `failures`.
  void undo_gets(std::span<void*> objects, uint32_t failures) noexcept;

  /// The index of a held object, and its word.
  mpnd_status check_held(const void* object, Index& index, uint64_t& word) const noexcept;
  mpnd_status describe(const void* address, mpnd_object_info& info) const noexcept;

  void prefault(size_t objects);
  size_t trim();

  /// Both act on the calling thread's caches.
  void bind() noexcept;
  void flush() noexcept;

 private:
  friend class Inspector;

  [[nodiscard]] bool can_grow() const noexcept override { return chunks_.has_vacancy(); }
  void grow(Home home) override { add_chunk(home, /*prefault=*/false); }
  bool pause(unsigned round) noexcept override;
  void non_empty() noexcept override;

  size_t add_chunk(Home home, bool prefault);
  void* hand_out(Index index) const noexcept;
  mpnd_status exhausted() const noexcept;
  mpnd_status not_held(const void* object) const noexcept;
  void report_leaks() const noexcept;

  /// The calling thread's, made if need be. Null if it is to have no caches, or cannot.
  Seat* seat() noexcept;
  Seat& take_seat();
  void refresh(Lane& lane) const noexcept;
  /// Makes `home`'s lane the thread's current one.
  void move_to(Seat& seat, Home home) noexcept;

  mpnd_pool_attributes attributes_;
  uintptr_t handle_ = 0;
  Homes homes_;
  Storage storage_;
  bool checking_;
  Fence owners_;  ///< Light if the fast paths serve this pool.
  Chunks chunks_;
  Depots depots_;
  Supply supply_;
  std::atomic<Seat*> seats_{nullptr};
};

}  // namespace mpnd
