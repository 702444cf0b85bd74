#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "bench/harness/harness.hpp"

namespace bench {
namespace {

constexpr auto kUsage = R"(Usage: {} [OPTION...] [WORKLOAD_PREFIX...]
  --json       one object a line, for each workload, size, regime and peer
  --size N     measure only this size, which need not be a usual one
  --seconds S  sample each case for this long (default 1); longer meets more regimes
  --quick      only check that the workloads run; the figures mean nothing
  --list       name the workloads, and run none
)";

constexpr auto kLongOptions = std::to_array<option>({{"json", no_argument, nullptr, 'j'},
                                                     {"size", required_argument, nullptr, 's'},
                                                     {"seconds", required_argument, nullptr, 't'},
                                                     {"quick", no_argument, nullptr, 'q'},
                                                     {"list", no_argument, nullptr, 'l'},
                                                     {"help", no_argument, nullptr, 'h'},
                                                     {}});

int run_selected(int argc, char** argv, const std::vector<Workload>& workloads) {
  Options options;
  bool list = false;
  for (int code = 0; (code = getopt_long(argc, argv, "h", kLongOptions.data(), nullptr)) != -1;) {
    if (code == 'j') options.json = true;
    if (code == 's') options.size = parse_size(optarg, uint64_t{1} << 32);
    if (code == 't') options.seconds = parse_seconds(optarg);
    if (code == 'q') options.quick = true;
    if (code == 'l') list = true;
    if (code == 'h' || code == '?') {
      fmt::print(code == 'h' ? stdout : stderr, kUsage, argv[0]);
      return code == 'h' ? 0 : 2;
    }
  }
  const std::span<char*> prefixes(argv + optind, argv + argc);
  bool found = false;
  for (const Workload& workload : workloads) {
    const auto selects = [&](const char* prefix) { return workload.name.starts_with(prefix); };
    if (!prefixes.empty() && std::ranges::none_of(prefixes, selects)) continue;
    found = true;
    if (list) {
      fmt::print("{}\n", workload.name);
    } else {
      workload.measure(Run(workload.name, options));
    }
  }
  if (!found && !list) throw std::invalid_argument("no workload matches; --list names them");
  return 0;
}

}  // namespace

int main(int argc, char** argv, const std::vector<Workload>& workloads) {
  try {
    cpus();  // Chosen before any peer's library can pin this thread.
    return run_selected(argc, argv, workloads);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", argv[0], error.what());
    return 1;
  }
}

}  // namespace bench
