// Where doorbell pages come from.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpnd {

/// The size and alignment of a doorbell page, whatever the system's page size is.
inline constexpr size_t kDoorbellPageSize = 4096;

struct DoorbellPage {
  std::byte* memory = nullptr;
  uint64_t cookie = 0;  ///< The source's own: a file offset or a key, say.
};

/// Called from whichever threads allocate and release records, so perhaps from several at once.
class PageSource {
 public:
  virtual ~PageSource() = default;

  /// A page that is ready for use, with any contents. Raises if there is none.
  virtual DoorbellPage supply() = 0;
  virtual void take_back(DoorbellPage page) noexcept = 0;
};

}  // namespace mpnd
