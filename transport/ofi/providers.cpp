// Chooses a provider and one of its devices, and is the plug-in's entry.
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <vector>

#include "transport/ofi/device.hpp"

namespace mpnd::ofi {
namespace {

/// Fastest first. Asking for each by name also keeps our own provider from being asked. In 1.17,
/// net is what later versions call tcp.
constexpr std::array kUsualProviders{"cxi", "efa", "opx", "psm2", "verbs", "net", "tcp"};

/// Makes fi_getinfo see the providers that FI_PROVIDER hides, as FI_PROVIDER=millpond does all
/// others. It has no public name, and is the same from 1.17 to 2.6.
constexpr uint64_t kHiddenToo = uint64_t{1} << 60;

Owned<fi_info> offers_of(const std::string& provider, uint64_t flags) {
  const Owned<fi_info> hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  // Without FI_REMOTE_COMM, which would leave loopback out.
  hints->caps = FI_MSG | FI_RMA;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  fi_domain_attr& domain = *hints->domain_attr;
  domain.mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  domain.threading = FI_THREAD_SAFE;  // Any thread may undo a registration.
  domain.control_progress = domain.data_progress = FI_PROGRESS_MANUAL;
  domain.resource_mgmt = FI_RM_ENABLED;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  if (hints->fabric_attr->prov_name == nullptr) throw std::bad_alloc();
  fi_info* offers = nullptr;
  fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, flags, hints.get(), &offers);
  return Owned<fi_info>(offers);
}

bool is_on(const fi_info& info, const net::Interface& interface) {
  const auto* own = static_cast<const sockaddr*>(info.src_addr);
  if (own == nullptr || own->sa_family != interface.address.ss_family) return false;
  if (own->sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in*>(own)->sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in&>(interface.address).sin_addr.s_addr;
  }
  return IN6_ARE_ADDR_EQUAL(&reinterpret_cast<const sockaddr_in6*>(own)->sin6_addr,
                            &reinterpret_cast<const sockaddr_in6&>(interface.address).sin6_addr);
}

std::string device_of(const fi_info& info) {
  const fi_device_attr* device = info.nic != nullptr ? info.nic->device_attr : nullptr;
  return device != nullptr && device->name != nullptr ? device->name : info.domain_attr->name;
}

struct Candidate {
  fi_info* info;
  const net::Interface* interface;
  std::string device;
};

/// One for each device, in the order of the interfaces. A device that is addressed by IP must be on
/// one of them.
std::vector<Candidate> candidates_among(fi_info* offers, const net::Wishes& wishes) {
  std::vector<Candidate> found;
  for (const net::Interface& interface : wishes.interfaces) {
    for (fi_info* info = offers; info != nullptr; info = info->next) {
      const bool by_ip = info->addr_format >= FI_SOCKADDR && info->addr_format <= FI_SOCKADDR_IB;
      if (by_ip && !is_on(*info, interface)) continue;
      const Candidate candidate{info, &interface, device_of(*info)};
      const auto known = std::ranges::find(found, candidate.device, &Candidate::device);
      if (known == found.end()) {
        found.push_back(candidate);
      } else if (std::strchr(info->fabric_attr->prov_name, ';') == nullptr &&
                 std::strchr(known->info->fabric_attr->prov_name, ';') != nullptr) {
        *known = candidate;  // A provider's own endpoints beat those of one layered on it.
      }
    }
  }
  return found;
}

/// Tries providers in turn, and remembers what there was instead.
class Search {
 public:
  explicit Search(const net::Wishes& wishes) : wishes_(wishes) {}

  /// Null if it has no device that fits and works.
  std::unique_ptr<net::Device> open(const std::string& provider, uint64_t flags) {
    const Owned<fi_info> offers = offers_of(provider, flags);
    std::vector<Candidate> candidates = candidates_among(offers.get(), wishes_);
    std::erase_if(candidates, [&](const Candidate& each) {
      seen_.insert(fmt::format("{} on {}", provider, each.device));
      return (!wishes_.provider.empty() && wishes_.provider != provider) ||
             (!wishes_.device.empty() && wishes_.device != each.device &&
              wishes_.device != each.info->domain_attr->name);
    });
    while (!candidates.empty()) {
      std::vector<std::string> names(candidates.size());
      std::ranges::transform(candidates, names.begin(), &Candidate::device);
      const auto nearest = candidates.begin() + static_cast<ptrdiff_t>(wishes_.nearest(names));
      try {
        return open(*nearest);
      } catch (const millpond::Error& error) {
        if (failure_.empty()) {
          status_ = error.status();
          failure_ = fmt::format("{} on {}: {}", provider, nearest->device, error.what());
        }
      }
      candidates.erase(nearest);
    }
    return nullptr;
  }

  [[nodiscard]] millpond::Error failure() const {
    if (!failure_.empty()) return {status_, failure_};
    std::string wished;
    if (!wishes_.provider.empty()) wished += fmt::format(" MPND_PROVIDER={:?}", wishes_.provider);
    if (!wishes_.device.empty()) wished += fmt::format(" MPND_DEVICE={:?}", wishes_.device);
    if (wishes_.interface_named) wished += " MPND_INTERFACE=" + wishes_.interfaces.front().name;
    return {MPND_ERR_UNAVAILABLE,
            fmt::format("libfabric has nothing that fits{}; it has {}", wished,
                        seen_.empty() ? "none" : fmt::format("{}", fmt::join(seen_, ", ")))};
  }

 private:
  std::unique_ptr<net::Device> open(const Candidate& candidate) const {
    auto device = std::make_unique<OfiDevice>(*candidate.info, *wishes_.counters);
    device->traits.interface = *candidate.interface;
    const bool named = !wishes_.device.empty() || wishes_.interface_named;
    device->traits.description =
        fmt::format("libfabric {}.{}, provider {} ({}) on {} ({})", FI_MAJOR(fi_version()),
                    FI_MINOR(fi_version()), candidate.info->fabric_attr->prov_name,
                    wishes_.provider.empty() ? "the fastest that works" : "as named",
                    candidate.device, named ? "as named" : "the nearest");
    return device;
  }

  const net::Wishes& wishes_;
  std::set<std::string> seen_;
  mpnd_status status_ = MPND_OK;
  std::string failure_;
};

std::unique_ptr<net::Device> open_device(const net::Wishes& wishes) {
  if (wishes.provider.starts_with("millpond")) {
    throw millpond::Error(MPND_ERR_UNAVAILABLE,
                          "MPND_PROVIDER names the provider under millpond, such as tcp");
  }
  std::vector<std::string> providers(kUsualProviders.begin(), kUsualProviders.end());
  if (!wishes.provider.empty()) providers.insert(providers.begin(), wishes.provider);
  Search search(wishes);
  for (const uint64_t flags : {uint64_t{0}, kHiddenToo}) {
    for (const std::string& provider : providers) {
      if (auto device = search.open(provider, flags)) return device;
    }
  }
  throw search.failure();
}

}  // namespace
}  // namespace mpnd::ofi

extern "C" [[gnu::visibility("default")]] const mpnd::net::Plugin mpnd_plugin{
    MILLPOND_VERSION, mpnd::ofi::open_device};
