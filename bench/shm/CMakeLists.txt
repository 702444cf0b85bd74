# Not cached, so that each configuration follows MILLPOND_PEERS.
find_path(ucx_headers ucp/api/ucp.h HINTS ENV MILLPOND_PEERS PATH_SUFFIXES include NO_CACHE)
find_library(ucp_library ucp HINTS ENV MILLPOND_PEERS PATH_SUFFIXES lib lib64 NO_CACHE)
find_library(ucs_library ucs HINTS ENV MILLPOND_PEERS PATH_SUFFIXES lib lib64 NO_CACHE)
if(ucx_headers AND ucp_library AND ucs_library)
  set(ucx_found TRUE)
endif()
millpond_require("the shm benchmarks" "UCX" ucx_found)

add_executable(bench_shm
  active.cpp crowds.cpp main.cpp matching.cpp one_sided.cpp resources.cpp transfers.cpp
  ucx_link.cpp waiting.cpp)
set_target_properties(bench_shm PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(bench_shm SYSTEM PRIVATE ${ucx_headers})
target_link_libraries(bench_shm PRIVATE millpond_harness ${ucp_library} ${ucs_library})
# GCC takes the files of a unity build for headers, in which it would be right to warn.
target_compile_options(bench_shm PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
