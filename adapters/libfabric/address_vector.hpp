// Address vectors. Maps and tables alike give out indices, the lowest that is free.
#pragma once

#include <set>

#include "adapters/libfabric/domain.hpp"

namespace mpnd::provider {

/// Its methods need the domain's mutex.
class AddressVector final : public Object<fid_av> {
 public:
  AddressVector(Domain& owner, fi_av_attr& attributes, void* context);

  fi_addr_t insert(const mpnd_address& address);
  void remove(fi_addr_t index);
  [[nodiscard]] const mpnd_address& at(fi_addr_t index) const;

  const Use<Domain> domain;

 private:
  std::vector<mpnd_address> addresses_;
  std::set<fi_addr_t> removed_;
};

}  // namespace mpnd::provider
