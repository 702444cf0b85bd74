// A model check: scenarios that must pass as written, and fail with any memory order weakened.
#pragma once

#include <string_view>
#include <vector>

#include "tests/model/simulation.hpp"

namespace mpnd::model {

struct Effort {
  unsigned threads = 2;
  unsigned executions = 2000;
  /// Executions for each step of each thread, with the thread stopped there until the others have
  /// finished. 0 for a scenario in which one thread is meant to wait for another.
  unsigned parked_executions = 10;
};

struct Case {
  const char* name;
  std::unique_ptr<Scenario> (*make)();
  Effort effort;
};

template <class Kind>
Case scenario(const char* name, Effort effort = {}) {
  return {name, []() -> std::unique_ptr<Scenario> { return std::make_unique<Kind>(); }, effort};
}

/// Weakenings that no scenario is expected to notice.
struct Excuse {
  std::string_view site;  ///< Any part of the line that check() prints for the weakening.
  std::string_view reason;
};

struct Check {
  std::vector<Case> cases;
  /// The orders in files whose paths contain this are weakened.
  std::string_view files;
  std::vector<Excuse> excuses;
};

/// Prints a line for each scenario and each weakening, and returns main()'s result.
int check(const Check& what);

}  // namespace mpnd::model
