if(TARGET bench_shm AND TARGET millpond_ofi)
  set(tcp_peers_found TRUE)
endif()
millpond_require("the tcp benchmarks" "UCX and libfabric" tcp_peers_found)

pkg_check_modules(libfabric REQUIRED IMPORTED_TARGET libfabric)
add_executable(bench_tcp main.cpp ../shm/ucx_link.cpp)
set_target_properties(bench_tcp PROPERTIES UNITY_BUILD ON)
target_include_directories(bench_tcp SYSTEM PRIVATE $<TARGET_PROPERTY:bench_shm,INCLUDE_DIRECTORIES>)
target_link_libraries(bench_tcp PRIVATE
  $<TARGET_PROPERTY:bench_shm,LINK_LIBRARIES> PkgConfig::libfabric)
add_dependencies(bench_tcp millpond_ofi)
