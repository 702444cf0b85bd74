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

/// Null if there is no such ratio, as when a figure is zero.
std::optional<double> speedup(const Unit& unit, const Summary& ours, const Summary& theirs);

void print(const std::string& workload, const Case& what, const Comparison& comparison, bool json);

}  // namespace bench
