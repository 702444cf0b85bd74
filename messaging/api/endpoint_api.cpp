#include <millpond/endpoint.h>

#include <cstdlib>

#include "messaging/api/call.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/routes.hpp"
#include "messaging/waiting/lifetime.hpp"
#include "messaging/waiting/wait.hpp"
#include "runtime/base/fork.hpp"

namespace mpnd {

constinit EndpointTable endpoints;

namespace {

MILLPOND_BEACON(kEndpointsBeacon, endpoints);

constexpr uint64_t kKnownEndpointFlags = MPND_ENDPOINT_SHARED | MPND_ENDPOINT_PROGRESS_THREAD |
                                         MPND_ENDPOINT_SILENT_CLOSE | MPND_ENDPOINT_LOCAL;

void disown_endpoints() { endpoints.disown(); }

void print_open_endpoints() {
  guarded([] {
    endpoints.for_each([](const Endpoint& endpoint) {
      if (endpoint.settings.stats != 0) statistics_of(endpoint).print();
    });
  });
}

mpnd_endpoint open_endpoint(const mpnd_endpoint_attr& attr) {
  if ((attr.flags & ~kKnownEndpointFlags) != 0) {
    raise(MPND_ERR_ARGUMENT, "the attributes have unknown flags: {:#x}", attr.flags);
  }
  Settings settings = read_settings();
  if (attr.job_key != nullptr) settings.job_key = attr.job_key;
  run_in_forked_children<disown_endpoints>();
  if (settings.stats != 0) {
    [[maybe_unused]] static const int registered = std::atexit(print_open_endpoints);
  }
  const bool threaded =
      settings.progress_thread != 0 || (attr.flags & MPND_ENDPOINT_PROGRESS_THREAD) != 0;
  auto made =
      std::make_unique<Endpoint>(settings, threaded || (attr.flags & MPND_ENDPOINT_SHARED) != 0,
                                 (attr.flags & MPND_ENDPOINT_LOCAL) != 0);
  Endpoint& endpoint = *made;
  endpoint.closes_silently = (attr.flags & MPND_ENDPOINT_SILENT_CLOSE) != 0;
  endpoint.handle = endpoints.add(std::move(made), "endpoint");
  try {
    if (threaded) start_progress_thread(endpoint);
  } catch (...) {
    endpoints.remove(endpoint.handle, "endpoint");
    throw;
  }
  return endpoint.handle;
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_endpoint_open(const mpnd_endpoint_attr* attr, mpnd_endpoint* endpoint) {
  return guarded([&] {
    mpnd_endpoint& result = required(endpoint, "endpoint") = nullptr;
    result = open_endpoint(read_attributes(attr));
  });
}

mpnd_status mpnd_endpoint_close(mpnd_endpoint endpoint) {
  const mpnd_status allowed = with_endpoint(endpoint, refuse_in_callback);
  if (allowed != MPND_OK) return allowed;
  stop_progress_thread(*endpoints.find(endpoint));
  const mpnd_status delivery = with_endpoint(endpoint, wind_down);
  guarded([&] {
    const std::unique_ptr<Endpoint> closed = endpoints.remove(endpoint, "endpoint");
    if (closed->settings.stats != 0) statistics_of(*closed).print();
  });
  return delivery;
}

mpnd_status mpnd_endpoint_address(mpnd_endpoint endpoint, mpnd_address* address) {
  return guarded(
      [&] { required(address, "address") = endpoints.at(endpoint, "endpoint").address.bytes(); });
}

mpnd_status mpnd_address_check(const mpnd_address* address) {
  return guarded([&] { Address::parse(required(address, "address")); });
}

mpnd_status mpnd_peer_add(mpnd_endpoint endpoint, const mpnd_address* address, mpnd_peer* peer) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    mpnd_peer& result = required(peer, "peer");
    result = number_of(self, Address::parse(required(address, "address")));
  });
}

mpnd_status mpnd_peer_remove(mpnd_endpoint endpoint, mpnd_peer peer) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    refuse_in_callback(self);
    remove_peer(self, peer);
  });
}

mpnd_status mpnd_peer_query(mpnd_endpoint endpoint, mpnd_peer peer, mpnd_peer_info* info) {
  return with_endpoint(endpoint,
                       [&](Endpoint& self) { write_info(info, describe_peer(self, peer)); });
}

int mpnd_progress(mpnd_endpoint endpoint) {
  int work = 0;
  const mpnd_status status = with_endpoint(endpoint, [&](Endpoint& self) {
    refuse_in_callback(self);
    work = progress(self);
  });
  return status == MPND_OK ? work : status;
}

mpnd_status mpnd_progress_wait(mpnd_endpoint endpoint, uint64_t timeout) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    const uint64_t before = self.work;
    if (wait(self, timeout, [&] { return self.work != before; })) return MPND_OK;
    return fail_routinely(MPND_ERR_TIMEOUT, "no work came in time");
  });
}

mpnd_status mpnd_endpoint_descriptor(mpnd_endpoint endpoint, int* descriptor) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    required(descriptor, "descriptor") = outside_descriptor(self);
  });
}

mpnd_status mpnd_endpoint_arm(mpnd_endpoint endpoint) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    refuse_in_callback(self);
    return arm_outside(self) ? MPND_OK
                             : fail_routinely(MPND_ERR_RETRY, "there was work; look again first");
  });
}

mpnd_status mpnd_endpoint_statistic(mpnd_endpoint endpoint, const char* name, uint64_t* value) {
  return with_endpoint(endpoint, [&](Endpoint& self) {
    required(value, "value") = statistics_of(self).named(&required(name, "name"));
  });
}

mpnd_status mpnd_transport_query(size_t index, mpnd_transport_info* info) {
  return guarded([&] { write_info(info, try_transport(index)); });
}
