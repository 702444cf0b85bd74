#include "tools/command/info.hpp"

#include <fmt/format.h>
#include <millpond/endpoint.h>
#include <millpond/settings.h>

#include <millpond/numa.hpp>
#include <nlohmann/json.hpp>

namespace command {
namespace {

using Json = nlohmann::ordered_json;
using millpond::check;

Json describe_topology() {
  Json nodes = Json::array();
  for (const mpnd_numa_node& node : millpond::numa::nodes()) {
    nodes.push_back({{"number", node.number},
                     {"allowed", node.allowed != 0},
                     {"memory", node.memory},
                     {"cpus", std::vector(node.cpus, node.cpus + node.cpu_count)}});
  }
  const bool places = mpnd_numa_check_placement() == MPND_OK;
  const std::string detail = places ? "" : mpnd_last_error();
  return {{"nodes", nodes},
          {"allowed_cpus", millpond::numa::allowed_cpus()},
          {"placement", {{"usable", places}, {"detail", detail}}}};
}

Json describe_transports() {
  Json transports = Json::array();
  for (size_t index = 0;; ++index) {
    mpnd_transport_info info{.size = sizeof info};
    const mpnd_status status = mpnd_transport_query(index, &info);
    if (status == MPND_ERR_RANGE) return transports;
    check(status);
    transports.push_back(
        {{"name", info.name}, {"usable", info.status == MPND_OK}, {"detail", +info.detail}});
  }
}

Json describe_settings() {
  constexpr std::array kOrigins{"default", "environment", "program"};
  Json settings = Json::array();
  for (size_t index = 0; const char* name = mpnd_setting_name(index); ++index) {
    mpnd_setting setting;
    check(mpnd_setting_get(name, &setting));
    settings.push_back({{"name", name},
                        {"value", +setting.value},
                        {"origin", kOrigins.at(setting.origin)},
                        {"default", setting.default_value},
                        {"accepts", +setting.accepts},
                        {"help", setting.help}});
  }
  return settings;
}

std::string text(const Json& object, const char* key) { return object.at(key); }

/// Such as "0-3,8".
std::string spell_cpus(const std::vector<unsigned>& cpus) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(cpus[first])
                                 : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return runs.empty() ? "none" : fmt::format("{}", fmt::join(runs, ","));
}

void print_capability(const std::string& name, const Json& capability) {
  const std::string detail = text(capability, "detail");
  fmt::print("  {:<16}{}{}{}\n", name, capability.at("usable") ? "usable" : "unusable",
             detail.empty() ? "" : ": ", detail);
}

void print_text(const Json& info) {
  constexpr double kGibibyte = 1 << 30;
  const Json& topology = info.at("topology");
  fmt::print("millpond {}\n\nTopology\n", text(info, "version"));
  for (const Json& node : topology.at("nodes")) {
    fmt::print("  node {:<11}CPUs {}, {:.1f} GiB{}\n", node.at("number").get<unsigned>(),
               spell_cpus(node.at("cpus")), node.at("memory").get<double>() / kGibibyte,
               node.at("allowed") ? "" : ", not allowed");
  }
  fmt::print("  {:<16}{}\n", "allowed CPUs", spell_cpus(topology.at("allowed_cpus")));
  print_capability("page placement", topology.at("placement"));

  fmt::print("\nTransports\n");
  for (const Json& transport : info.at("transports")) {
    print_capability(text(transport, "name"), transport);
  }

  fmt::print("\nSettings\n");
  for (const Json& setting : info.at("settings")) {
    const std::string value = text(setting, "value");
    fmt::print("  {:<25} {:<11} {}\n", text(setting, "name"), value.empty() ? "(unset)" : value,
               text(setting, "origin"));
  }
}

}  // namespace

void print_info(bool json) {
  Json info{{"version", mpnd_version()}};
  Json settings = describe_settings();  // First, so that a bad value is reported as that.
  info["topology"] = describe_topology();
  info["transports"] = describe_transports();
  info["settings"] = std::move(settings);
  if (!json) return print_text(info);
  // A value from the environment need not be UTF-8.
  fmt::print("{}\n", info.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace command
