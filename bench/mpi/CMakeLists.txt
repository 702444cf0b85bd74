include(${PROJECT_SOURCE_DIR}/cmake/OpenMpi.cmake)
millpond_require("the MPI benchmarks" "Open MPI" openmpi_runs)

# Open MPI 4 and 5 share an ABI, so that this one program runs under both.
add_executable(mpi_traffic traffic.cpp)
target_compile_definitions(mpi_traffic PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(mpi_traffic PRIVATE millpond_harness PkgConfig::openmpi)

add_executable(bench_mpi main.cpp contest.cpp launch.cpp)
set_target_properties(bench_mpi PROPERTIES UNITY_BUILD ON)
target_compile_definitions(bench_mpi PRIVATE SYSTEM_MPIRUN="${MILLPOND_MPIRUN}"
  TRAFFIC_PROGRAM="$<TARGET_FILE:mpi_traffic>" LIBRARY_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_link_libraries(bench_mpi PRIVATE millpond_harness)
add_dependencies(bench_mpi mpi_traffic)

if(TARGET millpond_pml)
  target_compile_definitions(bench_mpi PRIVATE HAVE_PML)
  add_dependencies(bench_mpi millpond_pml)
endif()

if(TARGET millpond_provider)
  target_compile_definitions(bench_mpi PRIVATE HAVE_PROVIDER)
  add_dependencies(bench_mpi millpond_provider)
  target_sources(mpi_traffic PRIVATE local_fabric.cpp)
  target_include_directories(mpi_traffic PRIVATE ${provider_fabric_INCLUDE_DIRS})
  target_link_libraries(mpi_traffic PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(mpi_traffic PROPERTIES ENABLE_EXPORTS ON)
endif()
