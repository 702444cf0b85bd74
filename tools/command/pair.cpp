#include "tools/command/pair.hpp"

#include "tools/measure/link.hpp"

namespace command {

std::vector<double> sample_pair(Traffic traffic, const measure::Shape& shape, double seconds) {
  using namespace measure;
  constexpr double kLongestSample = 0.01;
  constexpr size_t kFewestSamples = 3;
  Team pair(2, [&](const Rank& rank) {
    Link link(rank);
    traffic == Traffic::kPingPong ? serve_traffic<PingPong>(link, rank, shape)
                                  : serve_traffic<Stream>(link, rank, shape);
  });
  Sampler sampler(std::ref(pair), std::min(kLongestSample, seconds / kFewestSamples));
  std::vector<double> samples;
  for (const Stopwatch watch; samples.size() < kFewestSamples || watch.seconds() < seconds;) {
    samples.push_back(sampler.sample());
  }
  return samples;
}

}  // namespace command
