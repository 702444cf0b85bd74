#include "transport/shm/staging.hpp"

#include <algorithm>

namespace mpnd::shm {

Staging::Staging(Segment& segment)
    : segment_(segment),
      area_(segment.extend(kStagingLayout.area_size())),
      ring_({area_.mapping.data(), area_.mapping.size()}, kStagingLayout) {}

std::optional<uint32_t> Staging::claim(RingWriter& writer) noexcept {
  if (!backed_) [[unlikely]] {
    backed_ = guarded([&] { segment_.file().back(area_.offset, area_.mapping.size()); }) == MPND_OK;
    if (!backed_) return std::nullopt;
  }
  const auto try_claim = [&] { return held_by(writer) < kShare ? ring_.claim() : std::nullopt; };
  std::optional<uint32_t> entry = try_claim();
  if (!entry) {
    reclaim();
    entry = try_claim();
  }
  if (entry) uses_[*entry] = {&writer, writer.head() + 1};
  return entry;
}

uint32_t Staging::held_by(const RingWriter& writer) const {
  return static_cast<uint32_t>(std::ranges::count(uses_, &writer, &Use::writer));
}

void Staging::reclaim() noexcept {
  for (uint32_t entry = 0; entry < uses_.size(); ++entry) {
    Use& use = uses_[entry];
    if (use.writer == nullptr) continue;
    // An entry can lie here while positions wrap, which is further than passed() can see.
    const bool lapped = use.writer->head() + 1 - use.end > RingShape::kMostCells;
    if (lapped || use.writer->passed(use.end) ||
        (use.writer->refresh() && use.writer->passed(use.end))) {
      use = {};
      ring_.release(entry);
    }
  }
}

void Staging::forget(const RingWriter& writer, bool reader_gone) noexcept {
  for (uint32_t entry = 0; entry < uses_.size(); ++entry) {
    if (uses_[entry].writer != &writer) continue;
    uses_[entry] = {};
    if (reader_gone) ring_.release(entry);
  }
}

}  // namespace mpnd::shm
