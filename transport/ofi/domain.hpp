// A libfabric domain, with the address vector and the completion queue that its endpoints share.
#pragma once

#include <rdma/fi_endpoint.h>

#include "transport/ofi/completion_queue.hpp"

namespace mpnd::ofi {

struct Domain {
  Domain(fi_info& info, fid_fabric& fabric, size_t operations, Waiting waiting);

  [[nodiscard]] Owned<fid_ep> open_endpoint(fi_info& info) const;
  /// For one that peers send messages to.
  [[nodiscard]] Owned<fid_ep> open_receiving_endpoint(fi_info& info) const;

  Owned<fid_domain> domain;
  Owned<fid_av> addresses;
  CompletionQueue queue;
};

/// An address in a domain's vector. It must outlive all work that uses it.
class Entry {
 public:
  Entry(const Domain& domain, const void* address);
  Entry(const Entry&) = delete;
  ~Entry() { fi_av_remove(&addresses_, &index_, 1, 0); }

  [[nodiscard]] fi_addr_t index() const noexcept { return index_; }

 private:
  fid_av& addresses_;
  fi_addr_t index_ = FI_ADDR_NOTAVAIL;
};

}  // namespace mpnd::ofi
