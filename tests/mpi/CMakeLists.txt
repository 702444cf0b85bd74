# ThreadSanitizer cannot see the synchronisation inside an MPI that was built without it.
if(MILLPOND_SANITIZE MATCHES thread)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/OpenMpi.cmake)
millpond_require("the MPI tests" "Open MPI" openmpi_runs)

add_executable(test_mpi check.c collectives.c communicators.c datatypes.c main.c matching.c
  one_sided.c requests.c sends.c threads.c)
target_link_libraries(test_mpi PRIVATE PkgConfig::openmpi Threads::Threads)

# millpond_mpi_test(NAME [TWO_HOSTS] RANKS n [OPTIONS for mpirun...] [ENVIRONMENT NAME=value...]
#   [EXPECT pattern, in place of a successful exit] RUN command...)
function(millpond_mpi_test name)
  cmake_parse_arguments(arg TWO_HOSTS "RANKS;EXPECT" "OPTIONS;ENVIRONMENT;RUN" ${ARGN})
  set(launch ${MILLPOND_MPIRUN} --mca oob_tcp_if_include lo)
  if(arg_TWO_HOSTS)
    set(launch ${PROJECT_SOURCE_DIR}/tests/support/two_hosts ${MILLPOND_MPIRUN} -H host0,host1)
  endif()
  add_test(NAME Mpi.${name} COMMAND ${launch} -n ${arg_RANKS} --allow-run-as-root
    --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 ${arg_OPTIONS} ${arg_RUN})
  # Open MPI leaks, and unloads the components that would tell its leaks from ours.
  set_tests_properties(Mpi.${name} PROPERTIES TIMEOUT 120 LABELS mpi PROCESSORS 2 SKIP_RETURN_CODE 77
    ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;${arg_ENVIRONMENT}")
  if(arg_EXPECT)
    set_tests_properties(Mpi.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${arg_EXPECT})
  endif()
endfunction()

set(test_mpi $<TARGET_FILE:test_mpi>)

if(TARGET millpond_provider)
  set(provider_environment FI_PROVIDER=millpond FI_PROVIDER_PATH=$<TARGET_FILE_DIR:millpond_provider>)
  set(provider_options --mca pml cm --mca mtl ofi --mca btl self --mca osc pt2pt)
  # Open MPI 4.1 fails these two over any provider, and has no such windows for threads.
  set(provider_cases ^match.claimed_synchronous ^request.buffered_persistent)
  millpond_mpi_test(Provider RANKS 4 OPTIONS ${provider_options} ENVIRONMENT ${provider_environment}
    RUN ${test_mpi} ${provider_cases})
  millpond_mpi_test(ProviderThreads RANKS 2 OPTIONS ${provider_options}
    ENVIRONMENT ${provider_environment} RUN ${test_mpi} --threads threads)
  if(TARGET millpond_ofi)
    millpond_mpi_test(ProviderOnTwoHosts TWO_HOSTS RANKS 2 OPTIONS ${provider_options}
      ENVIRONMENT ${provider_environment} RUN ${test_mpi} ${provider_cases})
  endif()
endif()

if(TARGET millpond_pml)
  set(pml_options --mca pml millpond --mca btl self --mca osc pt2pt
    --mca mca_base_component_path $<TARGET_FILE_DIR:millpond_pml>:SYSTEM_DEFAULT)
  millpond_mpi_test(Pml RANKS 4 OPTIONS ${pml_options} RUN ${test_mpi})
  # Windows on top of messages refuse threads.
  millpond_mpi_test(PmlThreads RANKS 2 OPTIONS ${pml_options} RUN ${test_mpi} --threads ^rma)

  if(TARGET millpond_ofi)
    millpond_mpi_test(PmlOnTwoHosts TWO_HOSTS RANKS 4 OPTIONS ${pml_options} RUN ${test_mpi})
  endif()

  millpond_mpi_test(PmlCarriesTheTraffic RANKS 2 OPTIONS ${pml_options} ENVIRONMENT MPND_STATS=1
    EXPECT "messages_sent[ =:]+2[0-9][0-9][0-9][0-9]" RUN ${test_mpi} request.flood)
  millpond_mpi_test(PmlSaysWhyItCannotStart RANKS 1 OPTIONS ${pml_options}
    ENVIRONMENT MPND_UNEXPECTED_MAX=4XB EXPECT "millpond cannot start: MPND_UNEXPECTED_MAX=.4XB"
    RUN ${test_mpi})

  add_executable(test_mpi_death check.c death.c)
  target_link_libraries(test_mpi_death PRIVATE PkgConfig::openmpi)
  millpond_mpi_test(PmlDeadPeer RANKS 3 OPTIONS ${pml_options} --enable-recovery
    EXPECT "the survivors carried on" RUN $<TARGET_FILE:test_mpi_death>)
endif()
