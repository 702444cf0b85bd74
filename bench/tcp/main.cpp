// Latency, rate and bandwidth between two processes, over TCP on loopback.
#include <fmt/core.h>
#include <millpond/settings.h>

#include "bench/shm/ucx_link.hpp"
#include "bench/tcp/fabric_link.hpp"
#include "tools/measure/link.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {
namespace {

template <class AnyLink, template <class> class Pattern>
Team team_of(const Shape& shape) {
  return {2, [&](const Rank& rank) {
            AnyLink link(rank);
            serve_traffic<Pattern>(link, rank, shape);
          }};
}

template <template <class> class Pattern>
void compare(const Run& run, const Shape& shape, const Case& what) {
  millpond::check(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
  millpond::check(mpnd_setting_set("MPND_INTERFACE", "lo"));
  millpond::check(mpnd_setting_set("MPND_PROVIDER", FabricLink::provider()));
  setenv("UCX_TLS", "tcp", 1);
  run.note(fmt::format("provider is {} of libfabric {}.{}, and ucx is UCX {}",
                       FabricLink::provider(), FI_MAJOR(fi_version()), FI_MINOR(fi_version()),
                       ucp_get_version_string()));
  Team ours = team_of<Link, Pattern>(shape);
  Team provider = team_of<FabricLink, Pattern>(shape);
  Team ucx = team_of<UcxLink, Pattern>(shape);
  run.compare(
      what,
      {{"millpond", std::ref(ours)}, {"provider", std::ref(provider)}, {"ucx", std::ref(ucx)}});
}

void latency(const Run& run) {
  for (const uint64_t size : run.sizes({8, 1 << 10, 16 << 10})) {
    compare<PingPong>(run, {size}, {.size = size, .work = 2});
  }
}

void rate(const Run& run) {
  for (const uint64_t size : run.sizes({8, 256})) {
    compare<Stream>(run, {size, kRateWindow},
                    {.size = size, .unit = kMillionsPerSecond, .work = kRateWindow});
  }
}

void bandwidth(const Run& run) {
  for (const uint64_t size : run.sizes({64 << 10, 1 << 20, 16 << 20})) {
    const auto bytes = static_cast<double>(size * kBandwidthWindow);
    compare<Stream>(run, {size, kBandwidthWindow},
                    {.size = size, .unit = kGigabytesPerSecond, .work = bytes});
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::main(argc, argv,
                     {{"tcp.latency", bench::latency},
                      {"tcp.rate", bench::rate},
                      {"tcp.bandwidth", bench::bandwidth}});
}
