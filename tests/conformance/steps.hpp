// Each allocation and each system call of the library is a step, at which a test can make something
// happen. The linker routes them through steps.cpp, so the library has no hooks.
#pragma once

#include <cstdint>

namespace mpnd::test {

enum class Fault {
  kFailOnce,     ///< The step fails as it does when memory or descriptors run out.
  kFailFromNow,  ///< So does every later one, for as long as the call lasts.
  kKill,
  kStop,  ///< Until the process gets SIGCONT.
};

/// Plans a fault for the step with this number, counting from 0. Its name goes to `struck_at`,
/// which must start as null.
void plan_fault(Fault fault, uint64_t step, const char*& struck_at);

/// Whether a step has failed since the last call of this.
bool take_failure();

/// A point of the test's own choosing at which a process can be killed or stopped.
void step(const char* name);

/// Only the steps that a thread takes while it has one of these count.
struct Watched {
  Watched();
  Watched(const Watched&) = delete;
  ~Watched();
};

/// Makes the first touch of the page around `memory` a step, and so reaches into a copy.
void trap_page(void* memory);

}  // namespace mpnd::test
