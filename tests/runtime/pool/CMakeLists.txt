millpond_test(pool LINK ${CMAKE_DL_LIBS} SOURCES chunks_test.cpp cpp_layer_test.cpp host_test.cpp
  nodes_test.cpp objects_test.cpp owned_pool_test.cpp threads_test.cpp)
target_compile_definitions(test_pool PRIVATE SHARED_LIBRARY="$<TARGET_FILE:millpond>")
add_dependencies(test_pool millpond)

# The tools that a host may use, on the library as it is shipped.
if(MILLPOND_SANITIZE)
  return()
endif()

# watched_by(TOOL FLAGS) builds pool_TOOL, where the compiler has what FLAGS needs.
function(watched_by tool flags)
  include(CheckLinkerFlag)
  check_linker_flag(C "${flags}" has_${tool})
  if(has_${tool})
    add_executable(pool_${tool} watched.c)
    target_compile_options(pool_${tool} PRIVATE -O1 ${flags})
    target_link_libraries(pool_${tool} PRIVATE millpond Threads::Threads ${flags})
  endif()
endfunction()

# expect_report(NAME REPORT COMMAND...) passes if the command prints REPORT, or succeeds if it is "".
function(expect_report name report)
  add_test(NAME PoolTools.${name} COMMAND ${ARGN})
  set_tests_properties(PoolTools.${name} PROPERTIES TIMEOUT 60 LABELS pool)
  if(report)
    set_tests_properties(PoolTools.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
  endif()
endfunction()

watched_by(asan -fsanitize=address)
if(has_asan)
  expect_report(AsanAcceptsRightUse "" pool_asan right)
  expect_report(AsanSeesUseAfterPut "use-after-poison" pool_asan after-put)
  expect_report(AsanSeesOverflowIntoFreeObject "use-after-poison" pool_asan overflow)
endif()

watched_by(tsan -fsanitize=thread)
if(has_tsan)
  expect_report(TsanSeesThatPutOrdersTheNextGet "" pool_tsan right)
endif()

find_program(valgrind valgrind)
find_path(valgrind_headers valgrind/memcheck.h)
if(valgrind AND valgrind_headers)
  watched_by(valgrind -g)
  set(memcheck ${valgrind} --error-exitcode=1 --leak-check=full $<TARGET_FILE:pool_valgrind>)
  expect_report(ValgrindAcceptsRightUse "" ${memcheck} right)
  expect_report(ValgrindSeesUseAfterPut "Invalid write.*free'd" ${memcheck} after-put)
  expect_report(ValgrindSeesUninitialisedObject "uninitialised value" ${memcheck} uninitialised)
else()
  message(STATUS "millpond: leaving out the pool's Valgrind tests, which need Valgrind")
endif()
