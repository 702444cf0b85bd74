#include "transport/net/interfaces.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include "runtime/base/status.hpp"

namespace mpnd::net {
namespace {

/// A link-local address means nothing without a scope, which differs from host to host.
bool is_usable(const ifaddrs& entry, int family) {
  constexpr unsigned kWorking = IFF_UP | IFF_RUNNING;
  if (entry.ifa_addr == nullptr || entry.ifa_addr->sa_family != family) return false;
  return (entry.ifa_flags & kWorking) == kWorking &&
         (family == AF_INET ||
          !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<sockaddr_in6*>(entry.ifa_addr)->sin6_addr));
}

}  // namespace

std::vector<Interface> usable_interfaces(const std::string& named) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) raise_errno("listing the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<Interface> found;
  std::string names;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (!is_usable(*entry, family) ||
          std::ranges::count(found, entry->ifa_name, &Interface::name) != 0) {
        continue;
      }
      std::memcpy(&found.emplace_back(Interface{entry->ifa_name}).address, entry->ifa_addr,
                  family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
      names += (names.empty() ? "" : ", ") + found.back().name;
    }
  }
  if (found.empty()) raise(MPND_ERR_UNAVAILABLE, "no network interface is up with an IP address");
  // Loopback goes last. Clang rejects the stable_partition of GCC 12's library as deprecated.
  for (auto each = found.end(); each != found.begin();) {
    if (is_loopback((--each)->address)) std::rotate(each, each + 1, found.end());
  }
  std::erase_if(found, [&](const Interface& each) { return !named.empty() && each.name != named; });
  if (found.empty()) {
    raise(MPND_ERR_UNAVAILABLE, "MPND_INTERFACE={:?} is not up with an IP address; these are: {}",
          named, names);
  }
  return found;
}

bool is_loopback(const sockaddr_storage& address) noexcept {
  if (address.ss_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

std::string spell(const sockaddr_storage& address) {
  std::array<char, 64> host{'?'};
  std::array<char, 8> port{'?'};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return fmt::format("{} port {}", host.data(), port.data());
}

}  // namespace mpnd::net
