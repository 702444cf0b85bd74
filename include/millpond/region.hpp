// Counted references to regions, and the registrars that they are registered with. See region.h.
#pragma once

#include <millpond/region.h>

#include <cstddef>
#include <millpond/error.hpp>
#include <span>
#include <utility>

namespace millpond {

class Registrar {
 public:
  explicit Registrar(mpnd_registrar_attributes attributes) {
    attributes.size = sizeof attributes;
    mpnd_registrar created = nullptr;
    check(mpnd_registrar_create(&attributes, &created));
    handle_.reset(created);
  }

  /// Of the chunk around an address in a held message buffer.
  [[nodiscard]] void* buffer_registration(const void* address) const {
    void* registration = nullptr;
    check(mpnd_buffer_register(address, handle(), &registration));
    return registration;
  }

  [[nodiscard]] mpnd_registrar handle() const noexcept { return handle_.get(); }

 private:
  Owned<mpnd_registrar, mpnd_registrar_destroy> handle_;
};

/// One reference to a region. A copy is another.
class Region {
 public:
  Region() = default;
  Region(const Region& other) {
    if (other) check(mpnd_region_retain(other.handle()));
    handle_.reset(other.handle());
  }
  Region(Region&&) noexcept = default;
  Region& operator=(Region other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }

  [[nodiscard]] static Region wrap(std::span<std::byte> memory) {
    mpnd_region created = nullptr;
    check(mpnd_region_wrap(memory.data(), memory.size(), &created));
    return Region(created);
  }

  [[nodiscard]] static Region allocate(size_t length) {
    mpnd_region created = nullptr;
    check(mpnd_region_alloc(length, &created));
    return Region(created);
  }

  [[nodiscard]] mpnd_region_info info() const {
    mpnd_region_info result{};
    check(mpnd_region_query(handle(), &result));
    return result;
  }

  [[nodiscard]] std::span<std::byte> bytes() const {
    const mpnd_region_info found = info();
    return {static_cast<std::byte*>(found.base), found.length};
  }

  [[nodiscard]] void* registration(const Registrar& registrar) const {
    void* result = nullptr;
    check(mpnd_region_register(handle(), registrar.handle(), &result));
    return result;
  }

  [[nodiscard]] mpnd_region handle() const noexcept { return handle_.get(); }
  explicit operator bool() const noexcept { return handle_ != nullptr; }

 private:
  explicit Region(mpnd_region handle) noexcept : handle_(handle) {}

  Owned<mpnd_region, mpnd_region_release> handle_;
};

}  // namespace millpond
