// The cells of an MPI workload, and their mean.
#pragma once

#include "bench/harness/harness.hpp"
#include "bench/mpi/launch.hpp"

namespace bench {

enum class Cells { kUsual, kSweep };

/// Times every cell under each launch, of which ours is the first, and sums the speedups up.
void compare_launches(const Run& run, const std::vector<Launch>& launches, Cells which);

}  // namespace bench
