find_package(TBB 2021 QUIET GLOBAL)
millpond_require("the TBB adapter" "oneTBB" TBB_FOUND)

# A header over the public API, so the library itself never loads TBB.
add_library(millpond_tbb INTERFACE)
target_include_directories(millpond_tbb INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(millpond_tbb INTERFACE TBB::tbb)
millpond_export(millpond_tbb AS tbb COMPONENT tbb)
install(DIRECTORY include/millpond TYPE INCLUDE)
