// A buffer ring whose entries release themselves. See buffer_ring.h.
#pragma once

#include <millpond/buffer_ring.h>

#include <cstddef>
#include <millpond/error.hpp>
#include <optional>
#include <span>
#include <utility>

namespace millpond {

class BufferRing {
 public:
  /// A claim on one entry. Its ring outlives it.
  class Entry {
   public:
    Entry(Entry&& other) noexcept
        : ring_(std::exchange(other.ring_, nullptr)),
          entry_(other.entry_),
          payload_size_(other.payload_size_) {}
    Entry& operator=(Entry other) noexcept {
      std::swap(ring_, other.ring_);
      std::swap(entry_, other.entry_);
      std::swap(payload_size_, other.payload_size_);
      return *this;
    }
    ~Entry() {
      if (ring_ != nullptr) mpnd_ring_release(ring_, entry_.index);
    }

    [[nodiscard]] uint32_t index() const noexcept { return entry_.index; }
    [[nodiscard]] std::span<std::byte> prefix() const noexcept {
      return {bytes(entry_.prefix), bytes(entry_.header)};
    }
    [[nodiscard]] std::span<std::byte> header() const noexcept {
      return {bytes(entry_.header), bytes(entry_.payload)};
    }
    [[nodiscard]] std::span<std::byte> payload() const noexcept {
      return {bytes(entry_.payload), payload_size_};
    }

    /// Leaves the entry claimed, until its index is passed to BufferRing::release.
    [[nodiscard]] uint32_t detach() noexcept {
      ring_ = nullptr;
      return entry_.index;
    }

   private:
    friend BufferRing;
    Entry(mpnd_ring ring, const mpnd_ring_entry& entry, size_t payload_size) noexcept
        : ring_(ring), entry_(entry), payload_size_(payload_size) {}
    static std::byte* bytes(void* address) noexcept { return static_cast<std::byte*>(address); }

    mpnd_ring ring_;
    mpnd_ring_entry entry_;
    size_t payload_size_;
  };

  BufferRing(uint32_t entries, size_t payload_size, mpnd_ring_attributes attributes = {})
      : payload_size_(payload_size) {
    attributes.size = sizeof attributes;
    mpnd_ring created = nullptr;
    check(mpnd_ring_create(entries, payload_size, &attributes, &created));
    handle_.reset(created);
  }

  /// Nothing if the ring is full.
  [[nodiscard]] std::optional<Entry> claim() {
    mpnd_ring_entry entry;
    const mpnd_status status = mpnd_ring_claim(handle(), &entry);
    if (status == MPND_ERR_RETRY) return std::nullopt;
    check(status);
    return Entry(handle(), entry, payload_size_);
  }

  void release(uint32_t index) { check(mpnd_ring_release(handle(), index)); }

  [[nodiscard]] mpnd_ring_area area() const {
    mpnd_ring_area result{};
    check(mpnd_ring_query(handle(), &result));
    return result;
  }

  [[nodiscard]] mpnd_ring handle() const noexcept { return handle_.get(); }

 private:
  Owned<mpnd_ring, mpnd_ring_destroy> handle_;
  size_t payload_size_;
};

}  // namespace millpond
