#include "runtime/base/reservation.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

Reservation::Reservation(size_t bytes, size_t alignment) : unit_(std::max(alignment, page_size())) {
  if (bytes == 0) return;
  const size_t size = round_up(bytes, page_size());
  const size_t slack = unit_ - page_size();
  void* mapped = mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) raise_mmap_errno(fmt::format("reserving {} bytes", size));
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % unit_;
  bytes_ = {static_cast<std::byte*>(mapped) + before, size};
  if (before > 0) munmap(mapped, before);
  if (before < slack) munmap(data() + size, slack - before);
}

Reservation::~Reservation() {
  if (!bytes_.empty()) munmap(data(), bytes_.size());
}

size_t Reservation::commit(size_t bytes) {
  const size_t start = committed_;
  const size_t end = std::min(round_up(bytes, unit_), bytes_.size());
  if (end <= start) return 0;
  if (mprotect(data() + start, end - start, PROT_READ | PROT_WRITE) != 0) {
    raise_errno(fmt::format("committing {} bytes", end - start));
  }
  return raise_to(committed_, end);
}

void Reservation::choose_pages(bool huge) const noexcept {
  if (bytes_.size() < kHugePage) return;
  const size_t ordinary = huge ? kHugePage : bytes_.size();
  madvise(data(), ordinary, MADV_NOHUGEPAGE);
  madvise(data() + ordinary, bytes_.size() - ordinary, MADV_HUGEPAGE);
}

size_t address_space_share() {
  constexpr size_t kShares = 8;
  return address_space_left() / kShares;
}

}  // namespace mpnd
