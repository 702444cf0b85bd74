#include "transport/verbs/port.hpp"

#include <fmt/format.h>

#include <vector>

namespace mpnd::verbs {
namespace {

struct Candidate {
  ConnectionId id;
  const net::Interface* interface;
};

std::vector<std::string> installed_devices() {
  int count = 0;
  const millpond::Owned<ibv_device**, ibv_free_device_list> list(ibv_get_device_list(&count));
  if (!list && errno == EMFILE) raise_errno("listing the RDMA devices");
  std::vector<std::string> names;
  for (const ibv_device* device : std::span(list.get(), list ? count : 0)) {
    names.emplace_back(device->name);
  }
  return names;
}

/// Null unless the interface is on an active port. iWARP connects only the queue pairs that
/// rdma_cm has made itself.
ConnectionId bind_to(rdma_event_channel* events, net::Interface interface) {
  ConnectionId id = new_id(events, nullptr);
  if (rdma_bind_addr(id.get(), reinterpret_cast<sockaddr*>(&interface.address)) != 0) {
    if (errno == EMFILE) raise_errno("rdma_bind_addr");
    return nullptr;
  }
  const bool usable = id->verbs != nullptr && id->verbs->device->transport_type == IBV_TRANSPORT_IB;
  return usable ? std::move(id) : nullptr;
}

}  // namespace

Port::Port(const net::Wishes& wishes) {
  const std::vector installed = installed_devices();
  if (installed.empty()) raise(MPND_ERR_UNAVAILABLE, "this host has no RDMA device");
  if (!wishes.device.empty() && std::ranges::count(installed, wishes.device) == 0) {
    raise(MPND_ERR_UNAVAILABLE, "MPND_DEVICE={:?} is no RDMA device; these are: {}", wishes.device,
          fmt::format("{}", fmt::join(installed, ", ")));
  }
  events.reset(made(rdma_create_event_channel(), "opening rdma_cm (is rdma_ucm loaded?)"));

  std::vector<Candidate> candidates;
  std::vector<std::string> names;
  for (const net::Interface& each : wishes.interfaces) {
    ConnectionId id = bind_to(events.get(), each);
    if (!id || (!wishes.device.empty() && wishes.device != id->verbs->device->name)) continue;
    names.emplace_back(id->verbs->device->name);
    candidates.push_back({std::move(id), &each});
  }

  while (!candidates.empty()) {
    const auto best = static_cast<ptrdiff_t>(wishes.nearest(names));
    listener = std::move(candidates[best].id);
    number = listener->port_num;
    context.reset(made(ibv_open_device(listener->verbs->device), "ibv_open_device"));
    check(ibv_query_device(context.get(), &device), "ibv_query_device");
    check(ibv_query_port(context.get(), number, &attributes), "ibv_query_port");
    if (attributes.state == IBV_PORT_ACTIVE) {
      interface = *candidates[best].interface;
      const char* why = !wishes.device.empty()   ? "named by MPND_DEVICE"
                        : wishes.interface_named ? "named by MPND_INTERFACE"
                        : names.size() > 1       ? "the nearest"
                                                 : "the only one";
      description = fmt::format("{} port {} on {}, {}", names[best], number, interface.name, why);
      return;
    }
    candidates.erase(candidates.begin() + best);
    names.erase(names.begin() + best);
  }
  std::vector<std::string_view> offered;
  for (const net::Interface& each : wishes.interfaces) offered.push_back(each.name);
  raise(MPND_ERR_UNAVAILABLE, "{}",
        fmt::format("no active InfiniBand or RoCE port of {} has an IP address on {}",
                    fmt::join(wishes.device.empty() ? installed : std::vector{wishes.device}, ", "),
                    fmt::join(offered, ", ")));
}

}  // namespace mpnd::verbs
