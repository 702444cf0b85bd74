// A libfabric domain, with the address vector and the completion queue that its endpoints share.
#pragma once

#include <rdma/fi_endpoint.h>

#include <map>

#include "transport/ofi/completion_queue.hpp"

namespace mpnd::ofi {

using FabricAddress = std::array<std::byte, 88>;

class Entry;

struct Domain {
  Domain(fi_info& info, fid_fabric& fabric, size_t operations, Waiting waiting);

  [[nodiscard]] Owned<fid_ep> open_endpoint(fi_info& info) const;
  /// For one that peers send messages to.
  [[nodiscard]] Owned<fid_ep> open_receiving_endpoint(fi_info& info) const;
  /// A vector may have an address only once, and a new peer may have that of a dead one.
  std::shared_ptr<Entry> entry_for(const FabricAddress& address);

  Owned<fid_domain> domain;
  Owned<fid_av> addresses;
  std::map<FabricAddress, std::weak_ptr<Entry>> entries;
  CompletionQueue queue;
};

/// An address in a domain's vector. It must outlive all work that uses it.
class Entry {
 public:
  Entry(Domain& domain, const FabricAddress& address);
  Entry(const Entry&) = delete;
  ~Entry();

  [[nodiscard]] const FabricAddress& address() const noexcept { return address_; }
  [[nodiscard]] fi_addr_t index() const noexcept { return index_; }

 private:
  Domain& domain_;
  FabricAddress address_;
  fi_addr_t index_ = FI_ADDR_NOTAVAIL;
};

}  // namespace mpnd::ofi
