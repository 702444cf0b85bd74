#include "runtime/event_queue/node_space.hpp"

#include <sys/mman.h>

#include <string>

#include "runtime/base/status.hpp"

namespace mpnd {

NodeSpace::NodeSpace(size_t wanted, size_t needed) : size_(wanted) {
  for (;; size_ = std::max(size_ / 2, needed)) {
    data_ = mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data_ != MAP_FAILED) return;
    if (size_ <= needed) raise_errno(fmt::format("reserving {} bytes for an event queue", size_));
  }
}

NodeSpace::~NodeSpace() { munmap(data_, size_); }

void NodeSpace::commit(size_t size) const {
  if (mprotect(data_, size, PROT_READ | PROT_WRITE) != 0) {
    raise_errno(fmt::format("growing an event queue to {} bytes", size));
  }
}

}  // namespace mpnd
