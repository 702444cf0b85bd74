#include "bench/shm/workloads.hpp"

int main(int argc, char** argv) {
  return bench::main(argc, argv,
                     {{"shm.latency", bench::latency},
                      {"shm.rate", bench::rate},
                      {"shm.pooled", bench::pooled},
                      {"shm.plain", bench::plain},
                      {"shm.touched", bench::touched},
                      {"shm.match", bench::match},
                      {"shm.wildcard", bench::wildcard},
                      {"shm.threads", bench::threads},
                      {"shm.crowded", bench::crowded},
                      {"shm.am", bench::active_messages},
                      {"shm.rma", bench::one_sided},
                      {"shm.startup", bench::startup},
                      {"shm.footprint", bench::footprint},
                      {"shm.idle", bench::idle},
                      {"shm.flood", bench::flood}});
}
