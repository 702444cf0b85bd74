// The pools and endpoints of another process, as docs/command.md describes them.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "messaging/core/endpoint.hpp"
#include "runtime/pool/directory.hpp"
#include "tools/inspect/process.hpp"

namespace mpnd {

/// The library's classes befriend this one, which reads their members in images.
class Inspector {
 public:
  using Json = nlohmann::ordered_json;

  explicit Inspector(const Process& process) : process_(process) {}

  /// Both may throw Changed.
  [[nodiscard]] Json pools() const;
  [[nodiscard]] Json endpoints() const;

 private:
  /// No list of pools or of threads is longer, unless it changed while it was followed.
  static constexpr size_t kLongestList = 1 << 18;

  template <class Object, class Handle, size_t Capacity>
  [[nodiscard]] std::vector<const Object*> objects_in(
      const HandleTable<Object, Handle, Capacity>* table) const {
    std::vector<const Object*> objects;
    for (const auto& slot : process_.read(table->slots_.data(), *process_.read(&table->used_))) {
      if (const Object* object = slot->object) objects.push_back(object);
    }
    return objects;
  }

  /// Calls `visit(index of the first, their words)` for a block of objects at a time.
  template <class Visit>
  void for_each_block(const Storage& storage, Visit visit) const {
    constexpr size_t kBlock = 4096;
    const auto* words = reinterpret_cast<const uint64_t*>(storage.generations().words());
    for (size_t first = 0; first < storage.extent(); first += kBlock) {
      visit(first, process_.read(words + first, std::min(kBlock, storage.extent() - first)));
    }
  }

  /// Calls `visit(its address in the process, a copy)` for each held object.
  template <class T, class Visit>
  void for_each_held(const OwnedPool<T>& pool, Visit visit) const;

  [[nodiscard]] Json describe(const Storage& storage, const Pool* pool) const;
  [[nodiscard]] Json by_node(const Pool& pool, const std::map<size_t, size_t>& held) const;
  [[nodiscard]] uint64_t cache_hits(const Pool& pool, uint64_t gets) const;

  [[nodiscard]] Json describe(const Endpoint& endpoint) const;
  void add_requests(const Endpoint& endpoint, Json& json) const;
  void add_messages(const Endpoint& endpoint, Json& json) const;

  const Process& process_;
};

}  // namespace mpnd
