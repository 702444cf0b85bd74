#include "bench/mpi/contest.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <map>

#include "bench/harness/sweep.hpp"

namespace bench {
namespace {

/// So that deep matching, where a peer scans a list, cannot carry the mean.
constexpr double kMostCounted = 5;
constexpr Unit kTimes{"x", true};

std::vector<Case> cells_of(const Run& run) {
  std::vector<Case> cells;
  for (const uint64_t size : run.sizes({8, 1 << 10, 16 << 10})) {
    cells.push_back({.size = size, .work = 2, .variant = "latency"});
  }
  for (const uint64_t size : run.sizes({8, 256})) {
    cells.push_back(
        {.size = size, .unit = kMillionsPerSecond, .work = kRateWindow, .variant = "rate"});
  }
  for (const uint64_t size : run.sizes({64 << 10, 1 << 20, 16 << 20})) {
    const auto bytes = static_cast<double>(size * kBandwidthWindow);
    cells.push_back(
        {.size = size, .unit = kGigabytesPerSecond, .work = bytes, .variant = "bandwidth"});
  }
  if (!run.size()) cells.push_back({.size = 4096, .work = 4096, .variant = "match"});
  return cells;
}

std::vector<Case> sweep_cells_of(const Run& run) {
  std::vector<Case> cells;
  for (const uint64_t size : run.sizes(sweep_sizes())) {
    cells.push_back({.size = size, .work = 2, .variant = "latency"});
    cells.push_back(
        {.size = size, .work = static_cast<double>(window_for(size)), .variant = "stream"});
  }
  return cells;
}

double geometric_mean(const std::vector<double>& ratios) {
  double sum = 0;
  for (const double ratio : ratios) sum += std::log(ratio);
  return std::exp(sum / static_cast<double>(ratios.size()));
}

void sum_up(const Run& run, const std::string& peer,
            const std::vector<std::vector<Speedup>>& cells) {
  std::map<std::string, std::vector<double>> by_regime;
  for (const std::vector<Speedup>& cell : cells) {
    std::vector<double> ratios;
    for (const Speedup& each : cell) {
      if (each.peer != peer) continue;
      ratios.push_back(std::min(each.ratio, kMostCounted));
      if (each.regime != "none") by_regime[each.regime].push_back(ratios.back());
    }
    if (!ratios.empty()) by_regime["none"].push_back(geometric_mean(ratios));
  }
  for (const auto& [regime, ratios] : by_regime) {
    if (ratios.size() < cells.size()) continue;
    run.report({.unit = kTimes, .variant = "mean"}, {{"", geometric_mean(ratios)}, {peer, 1}},
               regime);
    run.report({.unit = kTimes, .variant = "least"}, {{"", std::ranges::min(ratios)}, {peer, 1}},
               regime);
  }
}

}  // namespace

void compare_launches(const Run& run, const std::vector<Launch>& launches, Cells which) {
  const std::vector<Case> cells = which == Cells::kUsual ? cells_of(run) : sweep_cells_of(run);
  std::list<Team> teams;
  std::vector<Contender> contenders;
  for (const Launch& launch : launches) {
    run.note(launch.name + " runs under " + launch.mpi.version());
    std::vector<std::string> command = launch.command();
    for (const Case& cell : cells) {
      command.insert(command.end(), {cell.variant, std::to_string(cell.size)});
    }
    Team& team = teams.emplace_back(1, [&](const Rank& rank) { rank.execute(command); });
    contenders.push_back({launch.name, std::ref(team)});
  }

  std::vector<std::vector<Speedup>> speedups;
  for (const Case& cell : cells) {
    speedups.push_back(run.compare(cell, contenders));
    for (Team& team : teams) team(0);
  }
  for (size_t peer = 1; peer < launches.size(); ++peer) sum_up(run, launches[peer].name, speedups);
}

}  // namespace bench
