find_package(TBB QUIET)
millpond_require("the building blocks' benchmark" "oneTBB" TBB_FOUND)

add_executable(bench_blocks main.cpp)
target_link_libraries(bench_blocks PRIVATE millpond_harness TBB::tbb)
