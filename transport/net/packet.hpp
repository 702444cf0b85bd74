// What travels on a channel: a header, then frames, each after its own and on a multiple of 8.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpnd::net {

/// Positions count the bytes of a link's packets. Starting here, every link tests their wrap.
inline constexpr uint32_t kFirstPosition = UINT32_MAX - 4095;

struct PacketHeader {
  uint64_t token;  ///< The receiver's, for this link.
  uint32_t position;
  uint32_t acknowledged;  ///< The sender has delivered all of the receiver's before this position.
};

struct FrameHeader {
  static constexpr size_t space_for(size_t size) { return 8 + (size + 7) / 8 * 8; }

  uint32_t kind;
  uint32_t size;
};

}  // namespace mpnd::net
