// The workloads between processes of one host. bench/README.md says what each measures.
#pragma once

#include "bench/harness/harness.hpp"

namespace bench {

void latency(const Run& run);
void rate(const Run& run);
void pooled(const Run& run);
void plain(const Run& run);
void touched(const Run& run);
void match(const Run& run);
void wildcard(const Run& run);
void threads(const Run& run);
void crowded(const Run& run);
void active_messages(const Run& run);
void one_sided(const Run& run);
void startup(const Run& run);
void footprint(const Run& run);
void idle(const Run& run);
void flood(const Run& run);

}  // namespace bench
