#include "tools/command/stat.hpp"

#include <fmt/format.h>

#include "tools/inspect/inspector.hpp"

namespace command {
namespace {

using Json = nlohmann::ordered_json;

Json inspect(pid_t pid) {
  constexpr int kTries = 10;
  const mpnd::Process process(pid);
  if (!process.has_beacons()) throw std::runtime_error("it has not loaded millpond");
  const mpnd::Inspector inspector(process);
  for (int tries = 1;; ++tries) {
    try {
      Json pools = inspector.pools();
      Json endpoints = inspector.endpoints();
      return {{"pid", pid}, {"pools", std::move(pools)}, {"endpoints", std::move(endpoints)}};
    } catch (const mpnd::Changed&) {
      if (tries == kTries) throw;
    }
  }
}

std::string spell(const Json& value) {
  if (value.is_string()) return value;
  return value.is_null() ? "-" : value.dump();
}

/// Objects that have the same keys, under those keys. Nothing if there are none.
void print_table(const std::string& title, const Json& objects) {
  if (objects.empty()) return;
  std::vector<std::vector<std::string>> lines(1);
  for (const auto& item : objects.front().items()) lines[0].push_back(item.key());
  for (const Json& object : objects) {
    lines.emplace_back();
    for (const Json& value : object) lines.back().push_back(spell(value));
  }
  std::vector<size_t> widths(lines[0].size());  // The last stays 0, so that no line ends in blanks.
  for (const auto& line : lines) {
    for (size_t at = 0; at + 1 < line.size(); ++at)
      widths[at] = std::max(widths[at], line[at].size());
  }
  fmt::print("\n{}\n", title);
  for (const auto& line : lines) {
    for (size_t at = 0; at < line.size(); ++at) fmt::print("  {:<{}}", line[at], widths[at]);
    fmt::print("\n");
  }
}

void print_pools(const Json& pools) {
  Json rows = Json::array();
  for (Json pool : pools) {
    if (pool["objects"] == 0) continue;
    std::vector<std::string> nodes;
    for (const Json& node : pool["nodes"]) {
      nodes.push_back(spell(node["node"]) + ":" + spell(node["held"]) + "/" +
                      spell(node["objects"]));
    }
    pool.erase("nodes");
    pool["node:held/objects"] = nodes.empty() ? "-" : fmt::format("{}", fmt::join(nodes, " "));
    rows.push_back(std::move(pool));
  }
  print_table("Pools", rows);
}

void print_endpoint(size_t number, Json endpoint) {
  Json transports = Json::array();
  for (const auto& item : endpoint["transports"].items()) {
    transports.push_back({{"transport", item.key()}});
    transports.back().update(item.value());
  }
  Json statistics = Json::array();
  for (const auto& item : endpoint["statistics"].items()) {
    if (item.value() != 0) statistics.push_back({{"name", item.key()}, {"value", item.value()}});
  }
  for (Json& receive : endpoint["oldest_receives"]) {
    if (receive["peer"].is_null()) receive["peer"] = "any";
  }
  const std::string name = fmt::format("Endpoint {}: ", number);
  print_table(name + "queues", Json::array({endpoint["queues"]}));
  print_table(name + "oldest unmatched receives", endpoint["oldest_receives"]);
  print_table(name + "oldest unmatched messages", endpoint["oldest_messages"]);
  print_table(name + "waiting sends", endpoint["waiting_sends"]);
  print_table(name + "peers", endpoint["peers"]);
  print_table(name + "transports", transports);
  print_table(name + "statistics", statistics);
}

}  // namespace

void print_stat(pid_t pid, bool json) {
  Json stat;
  try {
    stat = inspect(pid);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("process {}: {}", pid, error.what()));
  }
  if (json) return fmt::print("{}\n", stat.dump(2));
  const Json& endpoints = stat.at("endpoints");
  fmt::print("Process {}\n", pid);
  print_pools(stat.at("pools"));
  for (size_t number = 0; number < endpoints.size(); ++number) {
    print_endpoint(number, endpoints[number]);
  }
}

}  // namespace command
