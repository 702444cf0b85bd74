add_executable(bench_pool main.cpp mallocs.cpp memory.cpp)
target_link_libraries(bench_pool PRIVATE millpond_harness ${CMAKE_DL_LIBS})
# Peers are called as we are: through the GOT, with no PLT stub between.
target_compile_options(bench_pool PRIVATE -fno-plt -falign-loops=64)

# Not cached, so that each configuration follows MILLPOND_PEERS.
find_path(ucs_headers ucs/datastruct/mpool.h HINTS ENV MILLPOND_PEERS PATH_SUFFIXES include NO_CACHE)
find_library(ucs_library ucs HINTS ENV MILLPOND_PEERS PATH_SUFFIXES lib lib64 NO_CACHE)
if(ucs_headers AND ucs_library)
  target_sources(bench_pool PRIVATE ucx.cpp)
  target_include_directories(bench_pool SYSTEM PRIVATE ${ucs_headers})
  target_link_libraries(bench_pool PRIVATE ${ucs_library})
  target_compile_definitions(bench_pool PRIVATE WITH_UCX)
endif()

pkg_check_modules(dpdk QUIET libdpdk)
if(dpdk_FOUND)
  target_sources(bench_pool PRIVATE dpdk.cpp)
  set_source_files_properties(dpdk.cpp PROPERTIES COMPILE_OPTIONS "${dpdk_CFLAGS_OTHER}")
  target_include_directories(bench_pool SYSTEM PRIVATE ${dpdk_INCLUDE_DIRS})
  target_link_directories(bench_pool PRIVATE ${dpdk_LIBRARY_DIRS})
  target_link_libraries(bench_pool PRIVATE rte_mempool rte_eal)
  target_compile_definitions(bench_pool PRIVATE WITH_DPDK)
endif()
