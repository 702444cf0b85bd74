// Counters: an mpnd_counter that can be waited for.
#pragma once

#include "adapters/libfabric/domain.hpp"
#include "adapters/libfabric/waitable.hpp"

namespace mpnd::provider {

class Counter final : public Object<fid_cntr>, public Waitable {
 public:
  using Field = uint64_t mpnd_counter::*;

  Counter(Domain& owner, const fi_cntr_attr& attributes, void* context);

  uint64_t read(Field field) noexcept;
  int wait_for(uint64_t threshold, int timeout);

  std::atomic_ref<uint64_t> value(Field field) noexcept { return std::atomic_ref(counts.*field); }

  const Use<Domain> domain;
  mpnd_counter counts{};

 private:
  bool has_news() override;

  uint64_t total_seen_ = 0;  ///< By the last fi_trywait.
};

/// Null if there is no counter.
inline mpnd_counter* counts_of(const Use<Counter>& counter) noexcept {
  return counter ? &counter->counts : nullptr;
}

}  // namespace mpnd::provider
