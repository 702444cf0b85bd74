// The method of measurement, for every benchmark. bench/README.md shows how to use it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/measure/cpus.hpp"
#include "tools/measure/figures.hpp"

namespace bench {

using namespace measure;

/// One line of a workload.
struct Case {
  uint64_t size = 0;  ///< What the workload varies: bytes, a depth, a number of threads.
  Unit unit = kNanoseconds;
  double work = 1;       ///< Operations in one repetition of a loop, or bytes for GB/s.
  bool two_cpus = true;  ///< Whether the distance between the CPUs matters.
  std::string variant;   ///< Follows the workload's name, after a dot.
  double sample_seconds = 0.008;
};

struct Contender {
  std::string name;  ///< Such as "ucx", "ucx-tuned" or, for the bare hardware, "limit".
  Loop loop;
};

struct Figure {
  std::string name;
  double value;
};

/// How far ahead of a peer we are, in one case and regime.
struct Speedup {
  std::string peer;
  std::string regime;
  double ratio;
};

struct Options {
  bool json = false;
  bool quick = false;
  double seconds = 1;  ///< For each case.
  std::optional<uint64_t> size;
};

/// What a workload measures with.
class Run {
 public:
  Run(std::string workload, const Options& options)
      : workload_(std::move(workload)), options_(options) {}

  /// Whether this run only checks that the benchmark works. If so, keep set-up small.
  [[nodiscard]] bool quick() const { return options_.quick; }

  /// The size that was asked for with --size.
  [[nodiscard]] std::optional<uint64_t> size() const { return options_.size; }

  /// The sizes to measure: the one asked for with --size, or `usual`, or its first if quick.
  [[nodiscard]] std::vector<uint64_t> sizes(std::vector<uint64_t> usual) const;

  /// The same where the size counts something, such as threads, and so cannot be 0.
  [[nodiscard]] std::vector<uint64_t> counts(std::vector<uint64_t> usual) const;

  /// Samples the contenders in turn, on a thread pinned by pin(0), and reports. Ours is the first.
  std::vector<Speedup> compare(const Case& what, const std::vector<Contender>& contenders) const;

  /// Reports figures that are not timings, such as memory. Ours is the first.
  void report(const Case& what, const std::vector<Figure>& figures,
              const std::string& regime = "none") const;

  /// Tells the reader something once, such as a peer's version or why it is left out.
  void note(const std::string& text) const;

 private:
  std::string workload_;
  Options options_;
};

struct Workload {
  std::string name;  ///< Starts with the name of its folder and a dot.
  std::function<void(const Run&)> measure;
};

/// Runs the workloads that the command line selects, and returns the exit status.
int main(int argc, char** argv, const std::vector<Workload>& workloads);

/// Runs `body(index)` on `count` threads, each pinned by its index. Returns the seconds from their
/// common start to the last one's end. Rethrows what one of them threw.
double time_threads(unsigned count, const std::function<void(unsigned index)>& body);

/// Makes the compiler produce `value`, and assume that any memory was read and written.
inline void keep(const auto& value) { asm volatile("" : : "r,m"(value) : "memory"); }

}  // namespace bench
