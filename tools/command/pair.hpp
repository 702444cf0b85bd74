// Timing traffic between two processes: the ranks of the job that this one belongs to, or else two
// that are started for the purpose.
#pragma once

#include <memory>

#include "tools/measure/traffic.hpp"

namespace command {

enum class Traffic { kPingPong, kStream };

class Pair {
 public:
  /// Throws std::invalid_argument if the job has more than two ranks.
  Pair();
  ~Pair();

  /// Whether this process gets the samples. The other rank of a job only takes part.
  [[nodiscard]] bool reports() const;

  /// Such as "Two ranks over shm".
  [[nodiscard]] std::string describe() const;

  /// Samples for about `seconds`. Each sample is the seconds that a round took.
  std::vector<double> sample(Traffic traffic, const measure::Shape& shape, double seconds);

 private:
  class JobRank;

  std::unique_ptr<JobRank> rank_;
};

}  // namespace command
