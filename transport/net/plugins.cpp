#include "transport/net/plugins.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <csignal>
#include <filesystem>
#include <mutex>

#include "numa/nic.hpp"
#include "runtime/base/fork.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"
#include "transport/net/interfaces.hpp"

namespace mpnd::net {
namespace {

constinit std::mutex loading;

void renew_loading() { std::construct_at(&loading); }

/// Some of libfabric's dependencies install handlers as they load. This puts the host's back.
class HostSignals {
 public:
  HostSignals() {
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &before_[number]);
  }
  HostSignals(const HostSignals&) = delete;
  ~HostSignals() {
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction now{};
      if (sigaction(number, nullptr, &now) == 0 && now.sa_handler != before_[number].sa_handler) {
        sigaction(number, &before_[number], nullptr);
      }
    }
  }

 private:
  std::array<struct sigaction, NSIG> before_{};
};

/// Of the library, or of whatever it is linked into statically.
std::filesystem::path own_folder() {
  Dl_info info;
  void* map = nullptr;
  dladdr1(&loading, &info, &map, RTLD_DL_LINKMAP);
  const char* file = map != nullptr ? static_cast<link_map*>(map)->l_name : "";
  std::error_code ignored;
  return std::filesystem::canonical(*file != '\0' ? file : "/proc/self/exe", ignored).parent_path();
}

std::string file_of(Kind kind) {
  const std::filesystem::path own = own_folder();
  const std::filesystem::path installed = MILLPOND_LIBRARY_FOLDER;
  for (const auto& folder : {own, own.parent_path() / "lib", installed}) {
    std::string file = (folder / "millpond" / kind.name).string() + ".so";
    if (folder.is_absolute() && access(file.c_str(), F_OK) == 0) return file;
  }
  raise(MPND_ERR_UNAVAILABLE, "there is no plug-in millpond/{}.so in {} or {}", kind.name,
        own.string(), installed.string());
}

const Plugin& load(Kind kind) {
  const std::string file = file_of(kind);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto* plugin =
      static_cast<const Plugin*>(library != nullptr ? dlsym(library, "mpnd_plugin") : nullptr);
  if (plugin == nullptr) raise(MPND_ERR_UNAVAILABLE, "{}", dlerror());
  if (std::string_view(plugin->version) != mpnd_version()) {
    raise(MPND_ERR_VERSION, "{} is of millpond {}, not {}", file, plugin->version, mpnd_version());
  }
  return *plugin;
}

enum class Hosts { kUnknown, kOne, kSeveral };

/// The innermost launcher decides: mpirun may itself run under Slurm.
Hosts hosts_of_job() {
  const auto value = [](const char* name) {
    const char* text = std::getenv(name);
    return std::string_view(text != nullptr ? text : "");
  };
  const auto one_if = [](bool one) { return one ? Hosts::kOne : Hosts::kSeveral; };
  for (const auto& [here, all] : {std::pair("OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"),
                                  std::pair("MPI_LOCALNRANKS", "PMI_SIZE")}) {
    if (!value(here).empty()) return one_if(value(here) == value(all));
  }
  const std::string_view nodes = value("SLURM_STEP_NUM_NODES");
  return nodes.empty() ? Hosts::kUnknown : one_if(nodes == "1" && value("SLURM_HET_SIZE").empty());
}

/// Null if one may be needed.
const char* why_no_network(const Settings& settings, bool local) {
  if (settings.transports == kShmBit) return "MPND_TRANSPORTS names no network";
  if ((settings.transports & kShmBit) == 0) return nullptr;
  if (local) return "the endpoint was opened with MPND_ENDPOINT_LOCAL";
  return settings.transports == kAllTransports && hosts_of_job() == Hosts::kOne
             ? "the launcher says that the job is on one host; name a network in MPND_TRANSPORTS"
             : nullptr;
}

/// The interface that TCP would take, which is known with no plug-in loaded.
Interface nearest_interface() {
  const std::vector interfaces = usable_interfaces("");
  std::vector<std::string> names(interfaces.size());
  std::ranges::transform(interfaces, names.begin(), &Interface::name);
  return interfaces[numa::nearest_nic(names)];
}

}  // namespace

std::unique_ptr<Device> open_device(Kind kind, const Settings& settings, Counters& counters,
                                    const std::optional<Interface>& chosen) {
  if (!settings.provider.empty() && kind.bit != kOfiBit) {
    raise(MPND_ERR_UNAVAILABLE, "MPND_PROVIDER is set, which is for ofi");
  }
  const std::vector interfaces =
      chosen ? std::vector{*chosen} : usable_interfaces(settings.interface);
  run_in_forked_children<renew_loading>();
  const std::scoped_lock lock(loading);
  const HostSignals kept;
  return load(kind).open({.provider = settings.provider,
                          .device = settings.device,
                          .interfaces = interfaces,
                          .interface_named = !settings.interface.empty(),
                          .resend_after_ns = settings.verbs_resend_ns,
                          .nearest = numa::nearest_nic,
                          .counters = &counters});
}

Choice choose_device(const Settings& settings, bool local, Counters& counters) {
  if (const char* why = why_no_network(settings, local)) return {.why_none = why};
  const bool named = settings.transports != kAllTransports || !settings.provider.empty() ||
                     !settings.device.empty() || !settings.interface.empty();
  // It can only be TCP, and may never be needed.
  const bool can_wait = !named && hosts_of_job() == Hosts::kUnknown && !numa::has_fast_nic();
  Choice choice{};
  mpnd_status status = MPND_OK;
  for (const Kind kind : kKinds) {
    if ((settings.transports & kind.bit) == 0 || (can_wait && kind.bit != kOfiBit)) continue;
    choice.kind = kind;
    status = guarded([&] {
      if (can_wait) {
        file_of(kind);
        choice.interface = nearest_interface();
      } else {
        choice.device = open_device(kind, settings, counters);
        choice.interface = choice.device->traits.interface;
      }
    });
    if (status == MPND_OK) return choice;
    choice.why_none +=
        fmt::format("{}{}: {}", choice.why_none.empty() ? "" : "; ", kind.name, mpnd_last_error());
  }
  if (named) raise(status, "{}", choice.why_none);
  log(LogLevel::kInfo, "only local peers can be reached: {}", choice.why_none.c_str());
  return choice;
}

}  // namespace mpnd::net
