// What local peers say over their sockets. Each message starts with its Notice.
#pragma once

#include <array>
#include <cstdint>

#include "transport/address.hpp"
#include "transport/shm/socket.hpp"

namespace mpnd::shm {

enum class Notice : uint8_t {
  kHello,
  kWake,
  kGoodbye,   ///< The sender will neither write to its ring nor touch our memory again.
  kWrongKey,  ///< The answer to a Hello that was refused.
  kSpare,     ///< Both ends called. The sender has closed this socket, and keeps the other.
};

/// Sent once in each direction, with the sender's segment and arena. Offsets are in the segment.
struct Hello {
  Notice notice = Notice::kHello;
  uint8_t joined_barriers;  ///< Whether a heavy fence reaches the sender.
  uint16_t unused;
  uint32_t ring_cells;
  mpnd_address from;
  Identity to;
  JobKey job_key;
  uint64_t ring_offset;
  uint64_t state_offset;
  uint64_t bell_offset;
  uint64_t staging_offset;
  uint64_t identity_address;  ///< Where the sender's own memory holds its Identity.
};

inline Socket::Result notify(const Socket& socket, Notice notice) noexcept {
  return socket.send(std::as_bytes(std::span(&notice, 1)));
}

}  // namespace mpnd::shm
