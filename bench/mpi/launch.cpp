#include "bench/mpi/launch.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "bench/harness/ucx_tuning.hpp"

namespace bench {

OpenMpi OpenMpi::system() { return {SYSTEM_MPIRUN}; }

OpenMpi OpenMpi::newest() {
  const char* peers = std::getenv("MILLPOND_PEERS");
  const std::string prefix = peers ? peers : "";
  const OpenMpi theirs{prefix + "/bin/mpirun", prefix + "/lib"};
  const bool installed = access((theirs.libraries + "/libmpi.so.40").c_str(), R_OK) == 0;
  return !prefix.empty() && installed ? theirs : system();
}

std::string OpenMpi::version() const {
  std::array<char, 128> line{};
  if (FILE* output = popen(("'" + mpirun + "' --version").c_str(), "r")) {
    (void)!std::fscanf(output, "%127[^\n]%*4096c", line.data());
    pclose(output);
  }
  return line.data();
}

std::vector<std::string> Launch::command() const {
  // Traffic stays on this host. The ranks pin themselves, each to a CPU that it need not yield.
  std::vector<std::string> variables{"OMPI_ALLOW_RUN_AS_ROOT=1",
                                     "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                                     "OMPI_MCA_oob_tcp_if_include=lo",
                                     "OMPI_MCA_btl=self",
                                     "OMPI_MCA_mpi_yield_when_idle=0",
                                     "OMPI_MCA_osc=sm",
                                     "UCX_NET_DEVICES=lo"};
  variables.insert(variables.end(), environment.begin(), environment.end());
  std::vector<std::string> words{"env"};
  for (const std::string& variable : variables) {
    if (!std::getenv(variable.substr(0, variable.find('=')).c_str())) words.push_back(variable);
  }
  if (!mpi.libraries.empty()) words.push_back("LD_LIBRARY_PATH=" + mpi.libraries);
  words.insert(words.end(),
               {mpi.mpirun, "-n", "2", "--oversubscribe", "--bind-to", "none", TRAFFIC_PROGRAM});
  return words;
}

Launch over_shared_memory(const OpenMpi& mpi, bool tuned) {
  // Version 5 knows its shared memory by the old name too.
  Launch launch{tuned ? "sm-tuned" : "sm", mpi, {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"}};
  if (tuned) {
    launch.environment.insert(
        launch.environment.end(),
        {"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_smsc=^cma"});
  }
  return launch;
}

Launch over_libfabric(const OpenMpi& mpi, const std::string& provider) {
  return {"fi-" + provider,
          mpi,
          {"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "FI_PROVIDER=" + provider,
           "OMPI_MCA_opal_common_ofi_provider_include=" + provider}};
}

Launch over_ucx(const OpenMpi& mpi, bool tuned) {
  // Without "any", Open MPI uses UCX only where it finds one of NVIDIA's adapters.
  Launch launch{tuned ? "ucx-tuned" : "ucx",
                mpi,
                {"OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any"}};
  if (tuned) {
    launch.environment.insert(launch.environment.end(), kUcxTuning.begin(), kUcxTuning.end());
  }
  return launch;
}

}  // namespace bench
