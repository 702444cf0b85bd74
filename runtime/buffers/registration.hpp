// Registrations of memory with devices. Each is cached on the object that keeps its memory alive,
// and is undone when that object or its registrar goes, so none is ever stale.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <unordered_set>
#include <utility>

#include "runtime/buffers/owner_list.hpp"

namespace mpnd {

class Registrable;

/// One thing that memory is registered with, such as a NIC's protection domain. The hooks of all
/// registrars run under one recursive lock, on whichever thread causes them.
class Registrar {
 public:
  /// Raises if it fails.
  using Register = std::function<void*(std::span<std::byte> memory)>;
  /// Runs while the memory is still there. Must not throw.
  using Deregister = std::function<void(std::span<std::byte> memory, void* registration)>;

  Registrar(Register register_memory, Deregister deregister_memory)
      : register_(std::move(register_memory)), deregister_(std::move(deregister_memory)) {}
  Registrar(const Registrar&) = delete;
  /// Undoes every registration that is left.
  ~Registrar();

 private:
  friend Registrable;

  void undo(Registrable& memory) noexcept;

  Register register_;
  Deregister deregister_;
  std::unordered_set<Registrable*> registered_;
};

/// Memory that stays in place for as long as this object lives.
class Registrable {
 public:
  explicit Registrable(std::span<std::byte> bytes) noexcept : bytes_(bytes) {}
  Registrable(const Registrable&) = delete;
  ~Registrable() { deregister_all(); }

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

  /// Registers all of the memory the first time, and after that takes no lock. Raises if the
  /// registrar does, and then caches nothing.
  void* registration(Registrar& registrar) {
    if (const List::Entry* entry = registrations_.find(&registrar)) [[likely]] {
      return entry->value;
    }
    return register_with(registrar);
  }

 protected:
  void deregister_all() noexcept;

 private:
  friend Registrar;
  using List = OwnerList<Registrar>;

  [[gnu::cold]] void* register_with(Registrar& registrar);

  std::span<std::byte> bytes_;
  List registrations_;
};

}  // namespace mpnd
