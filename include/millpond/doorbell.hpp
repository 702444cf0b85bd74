// Doorbell pages whose records free themselves. See doorbell.h.
#pragma once

#include <millpond/doorbell.h>

#include <memory>
#include <millpond/error.hpp>
#include <type_traits>

namespace millpond {

/// Records of type `T`, which start as all zero bytes. A `T` of up to 16 bytes gets a small record,
/// unless the attributes ask for a cache line.
template <class T>
class Doorbells {
  static constexpr size_t kSmall = 16;
  static constexpr size_t kLarge = 64;
  static_assert(sizeof(T) <= kLarge && std::is_trivially_destructible_v<T>);

 public:
  struct Free {
    mpnd_doorbells doorbells = nullptr;
    void operator()(T* record) const noexcept { mpnd_doorbell_free(doorbells, record); }
  };
  /// Its pages outlive it. Let it go only once nothing can write to it.
  using Record = std::unique_ptr<T, Free>;

  explicit Doorbells(mpnd_doorbells_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    if (sizeof(T) > kSmall && attributes.record_size < kLarge) attributes.record_size = kLarge;
    mpnd_doorbells created = nullptr;
    check(mpnd_doorbells_create(&attributes, &created));
    handle_.reset(created);
  }

  [[nodiscard]] Record allocate() {
    void* record = nullptr;
    check(mpnd_doorbell_alloc(handle(), &record));
    return Record(static_cast<T*>(record), Free{handle()});
  }

  [[nodiscard]] mpnd_doorbell_page page_of(const Record& record) const {
    mpnd_doorbell_page page{};
    check(mpnd_doorbell_page_of(handle(), record.get(), &page));
    return page;
  }

  [[nodiscard]] size_t pages() const {
    size_t count = 0;
    check(mpnd_doorbells_count_pages(handle(), &count));
    return count;
  }

  [[nodiscard]] mpnd_doorbells handle() const noexcept { return handle_.get(); }

 private:
  Owned<mpnd_doorbells, mpnd_doorbells_destroy> handle_;
};

}  // namespace millpond
