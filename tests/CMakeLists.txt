find_package(GTest QUIET)
find_package(rapidcheck QUIET)
if(GTest_FOUND AND rapidcheck_FOUND)
  set(frameworks_found TRUE)
endif()
millpond_require("the tests" "GoogleTest and RapidCheck" frameworks_found)
include(GoogleTest)

# Test code is checked, not timed: optimising it would only slow the build.
string(REPLACE "-O3" "-Og" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Tests see inside every layer, and include their helpers as "tests/support/...".
get_property(layers GLOBAL PROPERTY MILLPOND_LAYERS)
add_library(millpond_testing INTERFACE)
millpond_folder_headers(millpond_testing INTERFACE tests)
target_link_libraries(millpond_testing INTERFACE
  ${layers} millpond_static GTest::gmock GTest::gtest_main rapidcheck)

# millpond_test(NAME SOURCES files... [LINK targets...]) builds test_NAME and registers its tests.
function(millpond_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE millpond_testing ${arg_LINK})
  # One translation unit a program: parsing the frameworks costs more than the tests themselves.
  set_target_properties(test_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 120 LABELS ${name})
endfunction()

millpond_add_folders(.)
