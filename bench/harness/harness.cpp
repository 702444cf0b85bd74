#include "bench/harness/harness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "bench/harness/machine.hpp"
#include "bench/harness/report.hpp"

namespace bench {
namespace {

constexpr double kFarHopNs = 150;
constexpr size_t kFewestSamples = 3;  // Of a contender in a regime, for a median to be reported.
constexpr double kLongestOverrun = 5;

struct Sample {
  size_t contender;
  double figure;
  double hop;
};

bool same_distance(double hop, double other) {
  return std::max(hop, other) <= 1.35 * std::min(hop, other);
}

std::string regime_of(const Sample& sample) {
  if (sample.hop == 0) return "none";
  return sample.hop < kFarHopNs ? "near" : "far";
}

/// Null unless every contender has `fewest` samples in the regime.
std::optional<Comparison> compare_within(const std::string& regime, std::vector<Sample> samples,
                                         const std::vector<Contender>& contenders, size_t fewest) {
  std::erase_if(samples, [&](const Sample& sample) { return regime_of(sample) != regime; });
  if (samples.empty()) return {};
  // A regime may hold two distances, as when virtual CPUs briefly share a core. Keep the usual one.
  std::ranges::sort(samples, {}, &Sample::hop);
  Comparison comparison{.regime = regime, .hop = samples[samples.size() / 2].hop};
  std::vector<std::vector<double>> figures(contenders.size());
  for (const Sample& sample : samples) {
    if (same_distance(sample.hop, comparison.hop)) {
      figures[sample.contender].push_back(sample.figure);
    }
  }
  if (figures[0].size() < fewest) return {};
  comparison.ours = summarize(figures[0]);
  for (size_t index = 1; index < contenders.size(); ++index) {
    if (figures[index].size() < fewest) return {};
    comparison.peers.push_back({contenders[index].name, summarize(figures[index])});
  }
  return comparison;
}

std::vector<Comparison> compare_by_regime(const std::vector<Sample>& samples,
                                          const std::vector<Contender>& contenders, size_t fewest) {
  std::vector<Comparison> comparisons;
  for (const char* regime : {"none", "near", "far"}) {
    if (auto comparison = compare_within(regime, samples, contenders, fewest)) {
      comparisons.push_back(std::move(*comparison));
    }
  }
  return comparisons;
}

/// Samples each contender once, and keeps the samples during which the hop did not change.
void take_round(const Case& what, bool watch_hop, std::vector<Sampler>& samplers,
                std::vector<Sample>& samples) {
  double before = watch_hop ? measure_hop() : 0;
  for (size_t index = 0; index < samplers.size(); ++index) {
    const double figure = what.unit.figure(what.work, samplers[index].sample());
    const double after = watch_hop ? measure_hop() : 0;
    if (same_distance(before, after)) samples.push_back({index, figure, (before + after) / 2});
    before = after;
  }
}

}  // namespace

std::vector<uint64_t> Run::sizes(std::vector<uint64_t> usual) const {
  if (options_.size) return {*options_.size};
  if (quick()) usual.resize(1);
  return usual;
}

std::vector<uint64_t> Run::counts(std::vector<uint64_t> usual) const {
  if (options_.size == 0) throw std::invalid_argument(workload_ + " needs a --size of 1 or more");
  return sizes(std::move(usual));
}

std::vector<Speedup> Run::compare(const Case& what,
                                  const std::vector<Contender>& contenders) const {
  pin(0);
  std::vector<Sampler> samplers;
  samplers.reserve(contenders.size());
  for (const Contender& each : contenders) {
    samplers.emplace_back(std::cref(each.loop), quick() ? 0 : what.sample_seconds);
  }
  if (!quick() && something_is_spinning()) {
    fmt::print(stderr, "warning: something else keeps CPU {} or {} busy; do not trust {}\n",
               cpus()[0], cpus()[1], workload_);
  }

  const bool watch_hop = what.two_cpus && !quick() && cpus()[0] != cpus()[1];
  const double seconds = quick() ? 0 : options_.seconds;
  std::vector<Sample> samples;
  std::vector<Comparison> comparisons;
  const Stopwatch watch;
  for (size_t round = 1; comparisons.empty(); ++round) {
    take_round(what, watch_hop, samplers, samples);
    if (watch.seconds() < seconds) continue;
    comparisons = compare_by_regime(samples, contenders, quick() ? 1 : kFewestSamples);
    if (round > 4 * kFewestSamples && watch.seconds() > kLongestOverrun * seconds) break;
  }
  if (comparisons.empty()) {
    fmt::print(stderr, "warning: no figure for {} at size {}: the hop kept changing\n", workload_,
               spell_size(what.size));
  }
  std::vector<Speedup> speedups;
  for (const Comparison& each : comparisons) {
    print(workload_, what, each, options_.json);
    for (const Result& peer : each.peers) {
      if (const auto ratio = speedup(what.unit, each.ours, peer.summary)) {
        speedups.push_back({peer.name, each.regime, *ratio});
      }
    }
  }
  return speedups;
}

void Run::report(const Case& what, const std::vector<Figure>& figures,
                 const std::string& regime) const {
  Comparison comparison{.regime = regime, .ours = summarize({figures.at(0).value})};
  for (size_t index = 1; index < figures.size(); ++index) {
    comparison.peers.push_back({figures[index].name, summarize({figures[index].value})});
  }
  print(workload_, what, comparison, options_.json);
}

void Run::note(const std::string& text) const {
  static std::set<std::string> told;
  if (told.insert(text).second) fmt::print(options_.json ? stderr : stdout, "# {}\n", text);
}

}  // namespace bench
