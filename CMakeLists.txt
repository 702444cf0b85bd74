cmake_minimum_required(VERSION 3.25)
project(millpond VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Lock-free, NUMA-aware memory pools and the messaging built on them")

option(MILLPOND_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MILLPOND_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(MILLPOND_BENCH "Build the benchmarks" OFF)
set(MILLPOND_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Parts.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.0)

add_library(millpond_api INTERFACE)
target_include_directories(millpond_api INTERFACE include)

millpond_layer(numa USES millpond_api PkgConfig::hwloc)
millpond_layer(runtime USES millpond_numa fmt::fmt Threads::Threads)
target_compile_definitions(millpond_runtime PRIVATE MILLPOND_VERSION="${PROJECT_VERSION}")
millpond_layer(transport USES millpond_runtime ${CMAKE_DL_LIBS} PLUGINS ofi verbs)
target_compile_definitions(millpond_transport PRIVATE
  MILLPOND_LIBRARY_FOLDER="${CMAKE_INSTALL_FULL_LIBDIR}")
millpond_layer(messaging USES millpond_transport)
# One translation unit each, so that a message's path inlines across their files.
set_target_properties(millpond_transport millpond_messaging PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(millpond_messaging PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=100 -fno-tree-slp-vectorize>)

include(cmake/Pmix.cmake)
include(cmake/Libraries.cmake)

millpond_add_folders(transport)
millpond_add_folders(adapters)
add_subdirectory(tools)
include(cmake/Package.cmake)
if(MILLPOND_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MILLPOND_EXAMPLES)
  millpond_add_folders(examples)
endif()
if(MILLPOND_BENCH)
  millpond_add_folders(bench)
endif()
