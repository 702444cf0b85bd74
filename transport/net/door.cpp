#include "transport/net/door.hpp"

#include <poll.h>

#include <cstring>

namespace mpnd::net {

Door::Door(Kind network_kind, Interface on, const Settings& settings, Address& address)
    : kind(network_kind),
      interface(std::move(on)),
      listener(interface.address.ss_family, settings.network_timeout_ns) {
  const sockaddr_storage bound = listener.listen(interface.address);
  std::memcpy(address.lifeline.data(), &bound, address.lifeline.size());
  address.transports |= kind.bit;
}

bool Door::has_caller() const noexcept {
  pollfd watched{listener.descriptor(), POLLIN, 0};
  return poll(&watched, 1, 0) > 0;
}

void Door::turn_away() const {
  std::list<Lifeline> caller;
  listener.accept(caller);
}

}  // namespace mpnd::net
