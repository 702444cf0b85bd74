// Memory regions. One belongs to a domain, so it is exposed on each of the domain's endpoints.
#pragma once

#include "adapters/libfabric/counter.hpp"

namespace mpnd::provider {

class MemoryRegion final : public Object<fid_mr> {
 public:
  MemoryRegion(Domain& owner, const fi_mr_attr& attributes);

  /// These three need the domain's mutex.
  void expose(Endpoint& endpoint);
  void withdraw();
  void count_writes(Counter& counter);

  const Use<Domain> domain;
  Use<Counter> writes;

 private:
  const uint64_t rights_;  ///< MPND_REMOTE_*. With none, the library need not know of it.
  std::unique_ptr<mpnd_region_opaque, decltype(&mpnd_region_release)> region_{nullptr,
                                                                              mpnd_region_release};
};

/// Refuses a region's counter of `writes` if the endpoint has another.
void check_one_counter(const Use<Counter>& writes, const Endpoint& endpoint);

extern fi_ops_mr registration_ops;

}  // namespace mpnd::provider
