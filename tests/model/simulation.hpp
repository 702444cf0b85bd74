// Relacy, behind an interface. Only simulation.cpp includes it, so its macros (new, free, assert,
// errno, memory_order_*) reach no other code, and it is compiled once.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>

namespace mpnd::model {

using Where = std::source_location;

inline constexpr unsigned kMaxThreads = 4;

/// Made afresh for each execution. The constructor and finish() run alone.
class Scenario {
 public:
  virtual ~Scenario() = default;
  virtual void run(unsigned thread) = 0;
  virtual void finish() {}
};

/// Fails the execution unless `condition` holds.
void require(bool condition, const char* what = "", Where where = Where::current());

/// A number below `count`, drawn so that a failing execution can be replayed.
unsigned choose(unsigned count);

enum class Access { kLoad, kStore, kUpdate, kFailedUpdate, kFullFence, kHeavyFence };

/// A fence whose order is relaxed is left out.
using OrderFilter = std::memory_order (*)(Access, std::memory_order, Where);

struct Plan {
  std::unique_ptr<Scenario> (*make)();
  unsigned threads;
  unsigned executions;
  OrderFilter filter;  ///< Gives the order that each access really has.
  bool explain;        ///< Whether to print a failing execution, step by step.

  /// This thread stops before this access of its own, until all the others have finished.
  struct Stop {
    unsigned thread;
    unsigned step;
  };
  std::optional<Stop> stop;
};

struct Outcome {
  bool passed;
  bool stopped;  ///< Whether any execution got as far as the plan's stop.
};

Outcome simulate(const Plan& plan);

// What the model's atomics.hpp is made of.

class Word {
 public:
  Word(uint64_t value, Where where);
  Word(const Word&) = delete;
  Word& operator=(const Word&) = delete;
  ~Word();

  [[nodiscard]] uint64_t load(std::memory_order order, Where where) const;
  void store(uint64_t value, std::memory_order order, Where where);

  /// Returns the latest value. No other thread runs until the update is finished or abandoned.
  uint64_t begin_update(Where where);
  void finish_update(uint64_t value, std::memory_order order, Where where);
  void abandon_update(std::memory_order order, Where where);

 private:
  struct State;
  State* state_;
};

/// Fails the execution if two accesses race.
class Watch {
 public:
  Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  void read() const;
  void write();

 private:
  struct State;
  State* state_;
};

void fence(Access kind, Where where);

}  // namespace mpnd::model
