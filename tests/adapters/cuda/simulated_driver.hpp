#pragma once

#include <cstddef>
#include <string_view>

/// What a test sets and reads in the simulated driver, as its symbol `simulation`.
struct Simulation {
  std::string_view failing;  ///< The call that runs out of memory.
  int misuses;               ///< Calls that break a rule of the driver's manual.
  int contexts;              ///< Retained or pushed.
  int reservations;
  int allocations;
  size_t mapped_bytes;
  size_t pinned_bytes;
};
