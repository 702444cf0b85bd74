// The ways to start the MPI program.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct OpenMpi {
  std::string mpirun;
  std::string libraries;  ///< Empty for the one that the program was linked with.

  /// The one that the program and our component were built with.
  static OpenMpi system();

  /// The one in MILLPOND_PEERS, or else the system's.
  static OpenMpi newest();

  /// Such as "mpirun (Open MPI) 5.0.11".
  [[nodiscard]] std::string version() const;
};

/// A contender.
struct Launch {
  std::string name;
  OpenMpi mpi;
  std::vector<std::string> environment;  ///< NAME=value. A variable of the user's own wins.

  /// A command that runs the program on two ranks. Its arguments follow.
  [[nodiscard]] std::vector<std::string> command() const;
};

/// Open MPI on its own shared memory. Tuned, it does without process_vm_readv.
Launch over_shared_memory(const OpenMpi& mpi, bool tuned);

/// Open MPI on one of libfabric's providers.
Launch over_libfabric(const OpenMpi& mpi, const std::string& provider);

Launch over_ucx(const OpenMpi& mpi, bool tuned);

}  // namespace bench
