// A local peer's memory, as far as we can reach it: its arena by mapping, the rest by the kernel.
#pragma once

#include <sys/types.h>

#include <map>

#include "runtime/base/system.hpp"
#include "transport/transport.hpp"

namespace mpnd::shm {

/// The keys of a Place.
enum Reach : uint64_t { kArenaOffset = 1, kProcessAddress };

class PeerMemory {
 public:
  /// `pid` is 0 if the peer's process is not to be read.
  PeerMemory(SharedFile arena, pid_t pid, Identity identity, uint64_t identity_address)
      : arena_(std::move(arena)),
        pid_(pid),
        identity_(identity),
        identity_address_(identity_address) {}

  /// Null if the range is not in the arena, or the address space is full.
  std::byte* map(uint64_t offset, size_t length) noexcept {
    if (!within(offset - recent_offset_, length, recent_.size()) || recent_.empty()) [[unlikely]] {
      if (!open_window(offset, length)) return nullptr;
    }
    return recent_.data() + (offset - recent_offset_);
  }

  bool fetch(uint64_t address, std::span<std::byte> into) noexcept;

 private:
  /// Most of an arena is holes, which mlockall would fill. So only what has been used is `open`.
  struct Window {
    Mapping mapping;
    std::span<std::byte> open;
  };

  bool open_window(uint64_t offset, size_t length) noexcept;

  SharedFile arena_;
  std::map<std::pair<uint64_t, uint64_t>, Window> windows_;  ///< By start and end.
  uint64_t recent_offset_ = 0;
  std::span<std::byte> recent_;
  pid_t pid_;
  Identity identity_;
  uint64_t identity_address_;
};

/// Whether this process may call process_vm_readv at all.
bool can_read_processes() noexcept;

}  // namespace mpnd::shm
