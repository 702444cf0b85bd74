#include "bench/harness/report.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace bench {
namespace {

constexpr auto kColumns = "{:<33}{:>8}  {:<12}{:<6}{:>9} {:<11}{:<12}{:>9} {:<11}{:>8}\n";

std::string spell_spread(const Summary& summary) {
  if (summary.samples < 2) return "";
  return fmt::format("~{:.0f}% ({})", 100 * summary.spread, summary.samples);
}

void print_line(const std::string& name, const Case& what, const Comparison& comparison,
                const Result* peer, bool json) {
  const std::string absent = json ? "null" : "";
  const auto ratio = peer ? speedup(what.unit, comparison.ours, peer->summary) : std::nullopt;
  const std::string ours = spell_figure(comparison.ours.median);
  const std::string theirs = peer ? spell_figure(peer->summary.median) : absent;
  const std::string ahead = ratio ? fmt::format("{:.2f}", *ratio) : absent;
  if (json) {
    fmt::print(R"({{"workload":"{}","size":{},"regime":"{}","unit":"{}","ours":{},"peer":{},)"
               R"("theirs":{},"speedup":{}}})"
               "\n",
               name, what.size, comparison.regime, what.unit.name, ours,
               peer ? '"' + peer->name + '"' : absent, theirs, ahead);
    return;
  }
  if (static bool first = true; std::exchange(first, false)) {
    fmt::print(kColumns, "workload", "size", "regime, hop", "unit", "ours", "spread (n)", "peer",
               "theirs", "spread (n)", "speedup");
  }
  const std::string hop = comparison.hop > 0 ? fmt::format(" {:.0f} ns", comparison.hop) : "";
  fmt::print(kColumns, name, spell_size(what.size), comparison.regime + hop, what.unit.name, ours,
             spell_spread(comparison.ours), peer ? peer->name : "", theirs,
             peer ? spell_spread(peer->summary) : "", ahead);
}

}  // namespace

std::optional<double> speedup(const Unit& unit, const Summary& ours, const Summary& theirs) {
  const double ratio = unit.is_rate ? ours.median / theirs.median : theirs.median / ours.median;
  return std::isfinite(ratio) ? std::optional(ratio) : std::nullopt;
}

void print(const std::string& workload, const Case& what, const Comparison& comparison, bool json) {
  const std::string name = what.variant.empty() ? workload : workload + '.' + what.variant;
  if (comparison.peers.empty()) print_line(name, what, comparison, nullptr, json);
  for (const Result& peer : comparison.peers) print_line(name, what, comparison, &peer, json);
  flush_output();
}

}  // namespace bench
