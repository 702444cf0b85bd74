// Timing traffic between two processes that are started for the purpose.
#pragma once

#include "tools/measure/traffic.hpp"

namespace command {

enum class Traffic { kPingPong, kStream };

/// Samples for about `seconds`. Each sample is the seconds that a round took.
std::vector<double> sample_pair(Traffic traffic, const measure::Shape& shape, double seconds);

}  // namespace command
