// The state of the machine, which a figure depends on as much as on the code.
#pragma once

#include <cstdint>

namespace bench {

/// The seconds that `count` round trips of a bare cache line between the two CPUs take.
double bounce_line(uint64_t count);

/// The nanoseconds that a cache line now takes from one CPU to the other.
double measure_hop();

/// Sleeps for a moment, and tells whether either CPU was kept busy meanwhile.
bool something_is_spinning();

}  // namespace bench
