// Adding and removing a pool's chunks: their pages, the caller's hooks, and the objects' lifetimes.
#pragma once

#include <optional>

#include "runtime/pool/depots.hpp"
#include "runtime/pool/homes.hpp"
#include "runtime/pool/storage.hpp"

namespace mpnd {

/// Any thread may add or remove. A chunk belongs to whoever has claimed it or has all its objects.
class Chunks {
 public:
  struct Added {
    Index first;
    Index end;
    bool is_new;  ///< As against trimmed earlier.
  };

  Chunks(Storage& storage, const Homes& homes, const mpnd_pool_attributes& attributes,
         uint32_t magazine_size);
  Chunks(const Chunks&) = delete;
  ~Chunks();

  [[nodiscard]] Magazines magazines() const noexcept;
  [[nodiscard]] bool has_vacancy() const noexcept;

  /// Nothing if none is vacant. If a hook or the system fails: raises, and leaves no trace.
  std::optional<Added> add(Home home, bool prefault);
  /// Returns the bytes given back.
  size_t remove(uint32_t chunk) noexcept;

  [[nodiscard]] uint32_t chunk_of(size_t index) const noexcept {
    return index / storage_.layout().chunk_objects;
  }
  [[nodiscard]] size_t objects_in(uint32_t chunk) const noexcept {
    return storage_.layout().objects_in(chunk);
  }
  /// Nothing if the chunk is vacant.
  [[nodiscard]] std::optional<mpnd_chunk> find(uint32_t chunk) const noexcept;

 private:
  friend class Inspector;

  enum class State : uint32_t { kUnused, kPresent, kTrimmed };

  struct Record {
    std::atomic<void*> cookie;
    std::atomic<Home> home;
    std::atomic<State> state;
    Atomic<uint32_t> link;
  };

  struct RecordLinks {
    Record* records;

    [[nodiscard]] uint32_t link(uint32_t chunk) const noexcept { return records[chunk].link; }
    void set_link(uint32_t chunk, uint32_t link) const noexcept { records[chunk].link = link; }
  };

  [[nodiscard]] Record& record(uint32_t chunk) const noexcept {
    return records_.data<Record>()[chunk];
  }
  [[nodiscard]] RecordLinks links() const noexcept { return {records_.data<Record>()}; }
  [[nodiscard]] mpnd_chunk describe(uint32_t chunk, Home home, void* cookie) const noexcept;

  std::optional<uint32_t> claim();
  void furnish(mpnd_chunk& chunk, Home home, bool prefault) const;
  void dismantle(const mpnd_chunk& chunk, size_t constructed) const noexcept;
  void discard(const mpnd_chunk& chunk) const noexcept;

  Storage& storage_;
  const Homes& homes_;
  mpnd_pool_attributes attributes_;
  uint32_t magazine_size_;
  Reservation records_;
  Reservation magazine_slots_;
  Reservation magazine_links_;
  std::atomic<uint32_t> used_{0};  ///< Chunks from here on have never been claimed.
  IndexStack vacant_;              ///< Those below `used_`.
};

}  // namespace mpnd
