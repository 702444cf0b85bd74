#include "transport/ofi/domain.hpp"

namespace mpnd::ofi {
namespace {

/// When a connection ends with a message unread, rxm (1.17 to 2.6) posts that message's buffer to
/// the queue pair that it has just freed. It is safe only with one receive queue for all
/// connections, which it takes if the provider's name mentions tcp, even as one to be left out. The
/// domain must be opened so too, or it refuses connections a queue of that length.
auto with_shared_receives(fi_info& info, auto open) {
  if (info.fabric_attr->prov_name != std::string_view("verbs;ofi_rxm")) return open(info);
  std::string name = "verbs;ofi_rxm;^tcp";
  fi_fabric_attr fabric = *info.fabric_attr;
  fabric.prov_name = name.data();
  fi_info sharing = info;
  sharing.fabric_attr = &fabric;
  try {
    return open(sharing);
  } catch (const millpond::Error& error) {
    if (error.status() == MPND_ERR_LIMIT) throw;
    return open(info);  // Some devices have no such queue.
  }
}

Owned<fid_domain> open_domain(fi_info& info, fid_fabric& fabric) {
  return with_shared_receives(info, [&](fi_info& chosen) {
    return opened<fid_domain>(
        "fi_domain", [&](auto** made) { return fi_domain(&fabric, &chosen, made, nullptr); });
  });
}

}  // namespace

Domain::Domain(fi_info& info, fid_fabric& fabric, size_t operations, Waiting waiting)
    : domain(open_domain(info, fabric)),
      addresses(opened<fid_av>("fi_av_open",
                               [&](auto** made) {
                                 fi_av_attr table{.type = FI_AV_TABLE};
                                 return fi_av_open(domain.get(), &table, made, nullptr);
                               })),
      queue(info, fabric, *domain, operations, waiting) {}

Owned<fid_ep> Domain::open_endpoint(fi_info& info) const {
  const LeakyCall leaky;
  Owned<fid_ep> endpoint = opened<fid_ep>(
      "fi_endpoint", [&](auto** made) { return fi_endpoint(domain.get(), &info, made, nullptr); });
  check(fi_ep_bind(endpoint.get(), &addresses->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(endpoint.get(), queue.id(), FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check(fi_enable(endpoint.get()), "fi_enable");
  return endpoint;
}

Owned<fid_ep> Domain::open_receiving_endpoint(fi_info& info) const {
  return with_shared_receives(info, [&](fi_info& chosen) { return open_endpoint(chosen); });
}

std::shared_ptr<Entry> Domain::entry_for(const FabricAddress& address) {
  if (const auto found = entries.find(address); found != entries.end()) return found->second.lock();
  auto entry = std::make_shared<Entry>(*this, address);
  entries.emplace(address, entry);
  return entry;
}

Entry::Entry(Domain& domain, const FabricAddress& address) : domain_(domain), address_(address) {
  const int added = fi_av_insert(domain.addresses.get(), address.data(), 1, &index_, 0, nullptr);
  check(added == 0 ? -FI_EADDRNOTAVAIL : added, "fi_av_insert");
}

Entry::~Entry() {
  fi_av_remove(domain_.addresses.get(), &index_, 1, 0);
  domain_.entries.erase(address_);
}

}  // namespace mpnd::ofi
