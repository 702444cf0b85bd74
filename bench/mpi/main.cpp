#include <cstdlib>

#include "bench/mpi/contest.hpp"

namespace bench {
namespace {

template <Cells kCells>
void pml(const Run& run) {
  const OpenMpi newest = OpenMpi::newest();
  const Launch ours{"millpond",
                    OpenMpi::system(),
                    {"OMPI_MCA_pml=millpond",
                     "OMPI_MCA_mca_base_component_path=" LIBRARY_FOLDER "/openmpi:SYSTEM_DEFAULT"}};
  compare_launches(run,
                   {ours, over_ucx(newest, false), over_ucx(newest, true),
                    over_shared_memory(newest, false), over_shared_memory(newest, true)},
                   kCells);
}

template <Cells kCells>
void provider(const Run& run) {
  // The user's choice of provider would otherwise win over each contender's.
  unsetenv("FI_PROVIDER");
  unsetenv("FI_PROVIDER_PATH");
  const OpenMpi mpi = OpenMpi::newest();
  Launch ours = over_libfabric(mpi, "millpond");
  ours.environment.emplace_back("FI_PROVIDER_PATH=" LIBRARY_FOLDER "/libfabric");
  Launch theirs = over_libfabric(mpi, "shm");
  theirs.environment.emplace_back("FI_SHM_RX_SIZE=8192");  // 1.17 holds 1,024 receives by default.
  compare_launches(
      run, {ours, over_shared_memory(mpi, false), over_shared_memory(mpi, true), theirs}, kCells);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::vector<bench::Workload> workloads;
#ifdef HAVE_PROVIDER
  workloads.push_back({"mpi.provider", bench::provider<bench::Cells::kUsual>});
  workloads.push_back({"mpi.sweep.provider", bench::provider<bench::Cells::kSweep>});
#endif
#ifdef HAVE_PML
  workloads.push_back({"mpi.pml", bench::pml<bench::Cells::kUsual>});
  workloads.push_back({"mpi.sweep.pml", bench::pml<bench::Cells::kSweep>});
#endif
  return bench::main(argc, argv, workloads);
}
