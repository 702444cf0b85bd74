#include "tools/command/pair.hpp"

#include <fmt/core.h>
#include <millpond/job.h>

#include "tools/measure/cpus.hpp"
#include "tools/measure/link.hpp"

namespace command {
namespace {

using namespace measure;
using millpond::check;
using OwnedJob = millpond::Owned<mpnd_job, mpnd_job_leave>;

std::vector<double> take_samples(Loop loop, double seconds) {
  constexpr double kLongestSample = 0.01;
  constexpr size_t kFewestSamples = 3;
  Sampler sampler(std::move(loop), std::min(kLongestSample, seconds / kFewestSamples));
  std::vector<double> samples;
  for (const Stopwatch watch; samples.size() < kFewestSamples || watch.seconds() < seconds;) {
    samples.push_back(sampler.sample());
  }
  return samples;
}

void serve_either(Traffic traffic, Link& link, const auto& rank, const Shape& shape) {
  traffic == Traffic::kPingPong ? serve_traffic<PingPong>(link, rank, shape)
                                : serve_traffic<Stream>(link, rank, shape);
}

mpnd_endpoint open_endpoint(mpnd_job job) {
  mpnd_endpoint endpoint = nullptr;
  check(mpnd_job_open_endpoint(job, nullptr, &endpoint));
  return endpoint;
}

}  // namespace

/// Shaped like a team's rank. Having no team, rank 0 decides on each sample and tells the other.
class Pair::JobRank {
 public:
  JobRank(OwnedJob job, unsigned index)
      : job_(std::move(job)), link_(open_endpoint(job_.get())), index_(index) {}

  [[nodiscard]] unsigned index() const { return index_; }

  [[nodiscard]] const char* transport() const {
    mpnd_peer_info info{.size = sizeof info};
    check(mpnd_peer_query(link_.endpoint(), 1 - index_, &info));
    return info.transport;
  }

  std::vector<double> sample(Traffic traffic, const Shape& shape, double seconds) {
    seconds_ = seconds;
    serve_either(traffic, link_, *this, shape);
    return std::move(samples_);
  }

  void barrier(const auto& /*make_progress*/) const { trade(0); }

  void serve(const Loop& answer) const {
    if (index_ == 0) {
      const auto lead = [&](uint64_t rounds) {
        trade(rounds);
        return answer(rounds);
      };
      samples_ = take_samples(lead, seconds_);
      trade(0);
    } else {
      while (const uint64_t rounds = trade(0)) answer(rounds);
    }
  }

 private:
  /// Gives the other rank a number, and returns its.
  uint64_t trade(uint64_t number) const {  // NOLINT(modernize-use-nodiscard)
    constexpr uint64_t kTag = UINT64_MAX;
    link_.send(1 - index_, kTag, std::as_writable_bytes(std::span(&number, 1)));
    link_.receive(1 - index_, kTag, std::as_writable_bytes(std::span(&number, 1)));
    return number;
  }

  OwnedJob job_;
  mutable Link link_;
  unsigned index_;
  double seconds_ = 0;
  mutable std::vector<double> samples_;
};

Pair::Pair() {
  if (mpnd_job_launched() == 0) return;
  mpnd_job joined = nullptr;
  check(mpnd_job_join(&joined));
  OwnedJob job(joined);
  mpnd_job_info info{.size = sizeof info};
  check(mpnd_job_query(joined, &info));
  if (info.ranks > 2) {
    throw std::invalid_argument(fmt::format("perf needs 2 ranks, not {}", info.ranks));
  }
  if (info.ranks == 2) rank_ = std::make_unique<JobRank>(std::move(job), info.rank);
}

Pair::~Pair() = default;

bool Pair::reports() const { return !rank_ || rank_->index() == 0; }

std::string Pair::describe() const {
  return rank_ ? fmt::format("Two ranks over {}", rank_->transport())
               : fmt::format("Two processes on CPUs {} and {}", cpus()[0], cpus()[1]);
}

std::vector<double> Pair::sample(Traffic traffic, const Shape& shape, double seconds) {
  if (rank_) return rank_->sample(traffic, shape, seconds);
  Team team(2, [&](const Rank& rank) {
    Link link(rank);
    serve_either(traffic, link, rank, shape);
  });
  return take_samples(std::ref(team), seconds);
}

}  // namespace command
