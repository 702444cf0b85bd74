#include "messaging/protocol/routes.hpp"

#include <fmt/format.h>

#include "runtime/base/log.hpp"
#include "transport/net/interfaces.hpp"

namespace mpnd {
namespace {

const char* network_of(const Address& address) {
  for (const net::Kind kind : net::kKinds) {
    if ((address.transports & kind.bit) != 0) return kind.name;
  }
  return "no network";
}

std::unique_ptr<net::Network> network_behind(Endpoint& endpoint, const net::Door& door,
                                             std::unique_ptr<net::Device> device) {
  return std::make_unique<net::Network>(door, std::move(device), endpoint.address,
                                        endpoint.settings, endpoint.statistics, endpoint);
}

/// If it raises, nothing has changed.
void load_network(Endpoint& endpoint, const net::Door& door) {
  auto device = net::open_device(door.kind, endpoint.settings, endpoint.statistics, door.interface);
  auto network = network_behind(endpoint, door, std::move(device));
  if (endpoint.outside) watch_from_outside(*endpoint.outside, network->descriptors());
  endpoint.network = std::move(network);
}

}  // namespace

std::unique_ptr<net::Network> open_network(Endpoint& endpoint, bool local) {
  const Settings& settings = endpoint.settings;
  endpoint.address.transports = settings.transports & kShmBit;
  net::Choice choice = net::choose_device(settings, local, endpoint.statistics);
  endpoint.why_no_network = std::move(choice.why_none);
  if (!choice.interface) return nullptr;
  const net::Door& door =
      endpoint.door.emplace(choice.kind, *choice.interface, settings, endpoint.address);
  return choice.device ? network_behind(endpoint, door, std::move(choice.device)) : nullptr;
}

void answer_door(Endpoint& endpoint) {
  if (endpoint.network || !endpoint.door) return;
  const net::Door& door = *endpoint.door;
  if (!door.has_caller() || guarded([&] { load_network(endpoint, door); }) == MPND_OK) return;
  if (!std::exchange(endpoint.warned_no_network, true)) {
    log(LogLevel::kWarn, "a caller needs the network, which cannot start: {}", mpnd_last_error());
  }
  door.turn_away();
}

void watch_from_outside(const Epoll& outside, std::span<const int> descriptors) {
  for (const int descriptor : descriptors) {
    if (descriptor >= 0) outside.watch(descriptor);
  }
}

Route route_to(Endpoint& endpoint, const Address& address) {
  const Address& own = endpoint.address;
  const unsigned common = own.transports & address.transports;
  const bool here = address.host == own.host;
  if (address.identity == own.identity) return {Way::kShm, "shm", "the peer is this endpoint"};
  if (here && (common & kShmBit) != 0) return {Way::kShm, "shm", "the peer is on this host"};

  const char* where = here ? "MPND_TRANSPORTS leaves out shm at one end"
                           : "it is on another host or in another network namespace";
  const auto none = [&](std::string_view why) {
    return Route{Way::kNone, "", fmt::format("{}, and {}", where, why)};
  };
  if (!endpoint.door) return none("we have no network: " + endpoint.why_no_network);
  if ((common & ~kShmBit) == 0) {
    return none(fmt::format("it has {} where we have {}; give both the same MPND_TRANSPORTS",
                            network_of(address), network_of(own)));
  }
  if (!here && net::is_loopback(net::lifeline_of(address))) {
    return none("it listens only on loopback; give it another MPND_INTERFACE");
  }
  if (!endpoint.network) load_network(endpoint, *endpoint.door);
  return {Way::kNetwork, endpoint.network->name(),
          fmt::format("{}; {}", where, endpoint.network->traits().description)};
}

mpnd_transport_info try_transport(size_t index) {
  if (index > net::kKinds.size()) raise(MPND_ERR_RANGE, "there is no transport {}", index);
  mpnd_transport_info info{.name = index == 0 ? "shm" : net::kKinds[index - 1].name};
  std::string detail;
  info.status = guarded([&] {
    if (index == 0) return void(detail = shm::ShmTransport::probe());
    const net::Kind kind = net::kKinds[index - 1];
    const Settings settings = read_settings();
    if ((settings.transports & kind.bit) == 0) {
      raise(MPND_ERR_UNAVAILABLE, "MPND_TRANSPORTS leaves it out");
    }
    net::Counters counters;
    const std::unique_ptr device = net::open_device(kind, settings, counters);
    const net::PacketArea registered(*device, device->traits.sends + device->traits.receives);
    detail = device->traits.description;
  });
  fmt::format_to_n(info.detail, sizeof info.detail - 1, "{}",
                   info.status == MPND_OK ? detail.c_str() : mpnd_last_error());
  return info;
}

}  // namespace mpnd
