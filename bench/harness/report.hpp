// Results, as a table for people or as lines of JSON.
#pragma once

#include "bench/harness/harness.hpp"

namespace bench {

struct Result {
  std::string name;
  Summary summary;
};

/// All that was measured for one case in one regime.
struct Comparison {
  std::string regime;
  double hop = 0;  ///< In nanoseconds, unless the regime is "none".
  Summary ours;
  std::vector<Result> peers;
};

void print(const std::string& workload, const Case& what, const Comparison& comparison, bool json);

}  // namespace bench
