# The suite tests the transport that MPND_TRANSPORTS names, and shm if it names none.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
millpond_test(conformance SOURCES ${sources})

# Routes the library's allocations and system calls through steps.cpp.
file(STRINGS steps.cpp wrapped REGEX "^WRAP_")
list(TRANSFORM wrapped REPLACE "^WRAP_[A-Z]+\\(([A-Za-z0-9_]+).*" "LINKER:--wrap=\\1")
target_link_options(test_conformance PRIVATE ${wrapped})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS steps.cpp)

if(NOT TARGET millpond_ofi)
  return()
endif()
add_dependencies(test_conformance millpond_ofi)
target_compile_definitions(test_conformance PRIVATE MILLPOND_TEST_OFI)

# over_tcp(NAME SHARDS SCALE [WRAPPER...]) runs the suite on ofi, many tests to a process, since
# loading libfabric takes longer than most of them.
function(over_tcp name shards scale)
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${name}.${shard} COMMAND ${ARGN} $<TARGET_FILE:test_conformance>)
    set_tests_properties(${name}.${shard} PROPERTIES TIMEOUT 400 SKIP_RETURN_CODE 77 LABELS ofi
      ENVIRONMENT "MPND_TRANSPORTS=ofi;MILLPOND_TEST_SCALE=${scale};GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

set(own_network ${PROJECT_SOURCE_DIR}/tests/support/own_network)
over_tcp(OverTcp 4 0.2)
over_tcp(OverTcpWithFaults 1 0.2 ${own_network} 0 env GTEST_FILTER=NetworkFault.*)
if(NOT MILLPOND_SANITIZE)
  # A dead peer's reset is sent once. If it is lost, the next keep-alive must come within a test's wait.
  over_tcp(OverTcpWithLoss 4 0.05 ${own_network} 5 env MPND_NETWORK_TIMEOUT=8s
    GTEST_FILTER=-NetworkFault.*)
endif()
