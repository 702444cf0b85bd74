#include "runtime/pool/owned_pool.hpp"

#include "runtime/base/status.hpp"

namespace mpnd {

OwnedStorage::OwnedStorage(const char* purpose, const Layout& layout, const Settings& settings)
    : storage_(layout, {.purpose = purpose}, settings),
      stack_(layout.max_objects * sizeof(uint64_t)),
      top_(stack_.data<uint64_t>()) {}

OwnedStorage::~OwnedStorage() {
  storage_.retire(storage_.extent(),
                  storage_.range().first(storage_.extent() * storage_.layout().stride));
}

bool OwnedStorage::grow() noexcept {
  constexpr size_t kStepBytes = 64 << 10;
  constexpr size_t kMostInStep = 512;
  const Layout& layout = storage_.layout();
  const size_t step = std::clamp<size_t>(kStepBytes / layout.stride, 1, kMostInStep);
  const auto first = static_cast<Index>(storage_.extent());
  const auto end = static_cast<Index>(std::min(first + step, layout.max_objects));
  const auto commit = [&] {
    storage_.commit_metadata(stack_, end * sizeof(uint64_t));
    storage_.extend(end);
  };
  if (first == end || guarded(commit) != MPND_OK) return false;
  storage_.introduce(
      first, end, Home{0},
      storage_.range().subspan(first * layout.stride, (end - first) * layout.stride));
  for (Index index = end; index-- > first;) {
    *top_++ = generations().after(generations().handle(index, generations().word(index)));
  }
  return true;
}

void OwnedStorage::annotate(void (Annotations::*event)(Annotations::Bytes) const noexcept,
                            size_t index) const noexcept {
  (storage_.annotations().*event)(storage_.object(index));
}

}  // namespace mpnd
