#include "tools/command/perf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "tools/command/pair.hpp"

namespace command {
namespace {

using namespace measure;

struct Test {
  const char* name;
  Traffic traffic;
  size_t window;
  Unit unit;
  std::array<uint64_t, 3> sizes;
};

constexpr auto kTests = std::to_array<Test>({
    {"latency", Traffic::kPingPong, 1, kNanoseconds, {8, 1 << 10, 16 << 10}},
    {"rate", Traffic::kStream, kRateWindow, kMillionsPerSecond, {8, 64, 256}},
    {"bandwidth",
     Traffic::kStream,
     kBandwidthWindow,
     kGigabytesPerSecond,
     {64 << 10, 1 << 20, 16 << 20}},
});

/// Each message of a window has its own buffer, so a window of huge ones is cut to fit this.
constexpr uint64_t kWindowBytes = 256 << 20;

Summary measure_line(Pair& pair, const Test& test, uint64_t size, const PerfOptions& options) {
  const Shape shape{
      .size = size,
      .window = std::clamp<size_t>(kWindowBytes / std::max<uint64_t>(size, 1), 1, test.window),
      .memory = options.plain ? Memory::kPlain : Memory::kPooled,
      .touch = options.touch ? Touch::kEveryByte : Touch::kEnds};
  const uint64_t messages = test.traffic == Traffic::kPingPong ? 2 : shape.window;
  const uint64_t work = test.unit.name == kGigabytesPerSecond.name ? messages * size : messages;
  std::vector<double> figures = pair.sample(test.traffic, shape, options.seconds);
  for (double& figure : figures) figure = test.unit.figure(static_cast<double>(work), figure);
  return pair.reports() ? summarize(figures) : Summary{};
}

void print_line(const Pair& pair, const Test& test, uint64_t size, const Summary& summary,
                const PerfOptions& options) {
  constexpr auto kColumns = "{:<10}{:>7}{:>11} {:<5}{:>7}{:>9}\n";
  const char* memory = options.plain ? "plain" : "pooled";
  if (options.json) {
    const nlohmann::ordered_json line{{"test", test.name},         {"size", size},
                                      {"memory", memory},          {"unit", test.unit.name},
                                      {"median", summary.median},  {"spread", summary.spread},
                                      {"samples", summary.samples}};
    fmt::print("{}\n", line.dump());
    return;
  }
  if (static bool first = true; std::exchange(first, false)) {
    fmt::print("{}, {} memory, payloads checked\n", pair.describe(), memory);
    fmt::print(kColumns, "test", "size", "median", "", "spread", "samples");
  }
  fmt::print(kColumns, test.name, spell_size(size), spell_figure(summary.median), test.unit.name,
             fmt::format("{:.0f}%", 100 * summary.spread), summary.samples);
}

}  // namespace

std::vector<std::string> perf_tests() {
  std::vector<std::string> names(kTests.size());
  std::ranges::transform(kTests, names.begin(), &Test::name);
  return names;
}

void run_perf(const PerfOptions& options) {
  Pair pair;
  for (const Test& test : kTests) {
    if (!options.tests.empty() && std::ranges::count(options.tests, test.name) == 0) continue;
    const std::span<const uint64_t> usual = test.sizes;
    for (const uint64_t size : options.sizes.empty() ? usual : options.sizes) {
      const Summary summary = measure_line(pair, test, size, options);
      if (pair.reports()) print_line(pair, test, size, summary, options);
      flush_output();
    }
  }
}

}  // namespace command
