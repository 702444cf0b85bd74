// What is inside an mpnd_address.
#pragma once

#include <millpond/endpoint.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace mpnd {

/// Of addresses, handshakes and frames. Peers must have the same.
inline constexpr uint8_t kProtocolVersion = 1;

struct Identity {
  uint64_t name;    ///< Public: it shows in the name of the endpoint's socket.
  uint64_t secret;  ///< A caller shows it to prove that it was given the address.

  bool operator==(const Identity&) const = default;
};

using JobKey = std::array<char, 256>;

/// Raises if the text is too long.
JobKey job_key_of(std::string_view text);

struct Address {
  /// A new endpoint's, on this host.
  static Address fresh();
  /// Raises, naming what is wrong with the bytes.
  static Address parse(const mpnd_address& bytes);

  [[nodiscard]] mpnd_address bytes() const;

  uint16_t magic;
  uint8_t version;
  uint8_t transports;  ///< The TransportBits of those in use: at most one network's.
  uint32_t checksum;
  uint64_t host;  ///< The same for all processes that can reach each other's Unix sockets.
  Identity identity;
  std::array<std::byte, 32> lifeline;  ///< With a network, the socket address that peers greet.
};
static_assert(sizeof(Address) == sizeof(mpnd_address));

}  // namespace mpnd
