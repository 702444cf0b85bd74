// Registered memory, and the doorbell records in which peers tell us what they have received.
#pragma once

#include <functional>

#include "runtime/base/system.hpp"
#include "runtime/doorbell/doorbell_pages.hpp"
#include "transport/net/device.hpp"
#include "transport/verbs/objects.hpp"

namespace mpnd::verbs {

struct Registered final : net::Registration {
  /// `rights` are Registration's.
  Registered(ibv_pd* domain, std::span<std::byte> memory, unsigned rights);

  MemoryRegion region;
};

/// Work with no registration is to be sent inline.
inline ibv_sge segment_of(const net::Work& work) noexcept {
  const auto* memory = static_cast<const Registered*>(work.memory);
  return {reinterpret_cast<uintptr_t>(work.bytes.data()), static_cast<uint32_t>(work.bytes.size()),
          memory != nullptr ? memory->region->lkey : 0};
}

/// Its pages are registered one by one, so that a peer can write to nothing else with their keys.
class Records final : PageSource {
 public:
  using Release = std::function<void(uint8_t*)>;
  using Record = std::unique_ptr<uint8_t, Release>;

  explicit Records(ibv_pd* domain) : domain_(domain) {}

  Record allocate();
  Place place_of(const Record& record) noexcept;

 private:
  /// A record for each of 65,536 peers.
  static constexpr uint32_t kMostPages = 256;

  struct Page {
    Mapping mapping;
    Registered registered;
  };

  DoorbellPage supply() override;
  void take_back(DoorbellPage page) noexcept override;

  ibv_pd* domain_;
  DoorbellPages pages_{*this, DoorbellPages::kSmallRecord, kMostPages};
};

}  // namespace mpnd::verbs
