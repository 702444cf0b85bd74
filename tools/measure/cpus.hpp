// The two CPUs on which measurements run.
#pragma once

#include <array>

namespace measure {

/// The first CPU that this process was allowed, and the next that is not its hyperthread, if there
/// is one. Choose others with taskset. The same CPU twice if only one is allowed.
const std::array<unsigned, 2>& cpus();

/// Pins the calling thread: even indices to the first CPU, and odd ones to the second.
void pin(unsigned index);

/// Lets the calling thread run on either.
void unpin();

}  // namespace measure
