#include "bench/mpi/contest.hpp"

namespace bench {
namespace {

[[maybe_unused]] void pml(const Run& run) {
  const OpenMpi newest = OpenMpi::newest();
  const Launch ours{"millpond",
                    OpenMpi::system(),
                    {"OMPI_MCA_pml=millpond",
                     "OMPI_MCA_mca_base_component_path=" LIBRARY_FOLDER "/openmpi:SYSTEM_DEFAULT"}};
  compare_launches(run, {ours, over_ucx(newest, false), over_ucx(newest, true),
                         over_shared_memory(newest, false), over_shared_memory(newest, true)});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::vector<bench::Workload> workloads;
#ifdef HAVE_PML
  workloads.push_back({"mpi.pml", bench::pml});
#endif
  return bench::main(argc, argv, workloads);
}
