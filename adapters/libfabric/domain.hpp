// Fabrics and domains: what the other objects belong to.
#pragma once

#include <rdma/fi_domain.h>

#include <map>
#include <vector>

#include "adapters/libfabric/calls.hpp"

namespace mpnd::provider {

struct Endpoint;
class MemoryRegion;

struct Fabric : Object<fid_fabric> {
  explicit Fabric(void* context);
};

struct Domain : Object<fid_domain> {
  Domain(Fabric& parent, const fi_domain_attr& attributes, void* context);

  const Use<Fabric> fabric;
  const bool self_progressing;  ///< Each endpoint has a progress thread.
  const bool threaded;          ///< Several threads, ours included, may be inside at once.

  /// Guards these lists, the address vectors, and the endpoints' peers and claims. It is taken
  /// before any other lock, and never by a callback or a handler.
  OptionalMutex mutex{threaded};
  std::vector<Endpoint*> endpoints;           ///< Those that are enabled.
  std::map<uint64_t, MemoryRegion*> regions;  ///< Those that peers may reach, by key.
};

}  // namespace mpnd::provider
