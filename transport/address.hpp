// What is inside an mpnd_address.
#pragma once

#include <millpond/endpoint.h>

#include <array>
#include <cstdint>

namespace mpnd {

/// Of addresses, handshakes and frames. Peers must have the same.
inline constexpr uint8_t kProtocolVersion = 1;

struct Identity {
  uint64_t name;    ///< Public: it shows in the name of the endpoint's socket.
  uint64_t secret;  ///< A caller shows it to prove that it was given the address.

  bool operator==(const Identity&) const = default;
};

struct Address {
  /// A new endpoint's, on this host.
  static Address fresh();
  /// Raises, naming what is wrong with the bytes.
  static Address parse(const mpnd_address& bytes);

  [[nodiscard]] mpnd_address bytes() const;

  uint16_t magic;
  uint8_t version;
  uint8_t network;  ///< Which transport `network_address` is for. 0 if none.
  uint32_t checksum;
  uint64_t host;  ///< The same for all processes that can reach each other's Unix sockets.
  Identity identity;
  std::array<std::byte, 32> network_address;
};
static_assert(sizeof(Address) == sizeof(mpnd_address));

}  // namespace mpnd
