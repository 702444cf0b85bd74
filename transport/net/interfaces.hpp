// The host's IP interfaces.
#pragma once

#include <vector>

#include "transport/net/device.hpp"

namespace mpnd::net {

/// Those that are up, each with one address, loopback last. Only the one `named`, if that is not
/// empty. Raises if there is none.
std::vector<Interface> usable_interfaces(const std::string& named);

bool is_loopback(const sockaddr_storage& address) noexcept;

/// Such as "192.0.2.1 port 40000".
std::string spell(const sockaddr_storage& address);

}  // namespace mpnd::net
