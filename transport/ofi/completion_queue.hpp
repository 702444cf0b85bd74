// A libfabric completion queue that can be slept on, where the provider allows.
#pragma once

#include <rdma/fi_domain.h>

#include <vector>

#include "transport/ofi/fabric.hpp"
#include "transport/transport.hpp"

namespace mpnd::ofi {

struct Completion {
  void* context;
  size_t length;
  int error;  ///< A positive FI_ errno, or 0.
};

enum class Waiting { kNever, kIfPossible };

class CompletionQueue {
 public:
  CompletionQueue(const fi_info& info, fid_fabric& fabric, fid_domain& domain, size_t size,
                  Waiting waiting);

  [[nodiscard]] fid* id() const noexcept { return &queue_->fid; }

  /// Makes the provider's progress, and adds what has completed to `done`, which has room.
  void read(std::vector<Completion>& done) noexcept;

  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
  Rest arm() noexcept;
  /// For the net provider: while the result lives, work in any domain of the fabric ends a sleep.
  [[nodiscard]] Owned<fid_eq> wake_for_all_domains() const;

 private:
  fid_fabric& fabric_;
  Owned<fid_wait> wait_set_;
  Owned<fid_cq> queue_;
  int descriptor_ = -1;
};

}  // namespace mpnd::ofi
