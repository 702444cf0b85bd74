// `millpond perf`: the latency, rate and bandwidth of this machine and these settings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace command {

struct PerfOptions {
  std::vector<std::string> tests;  ///< All, if empty.
  std::vector<uint64_t> sizes;     ///< Each test's usual ones, if empty.
  double seconds = 0.2;            ///< For each line.
  bool plain = false;
  bool touch = false;
  bool json = false;
};

std::vector<std::string> perf_tests();

void run_perf(const PerfOptions& options);

}  // namespace command
