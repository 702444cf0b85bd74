if(NOT TARGET millpond_provider)
  return()
endif()

# Not millpond_test, which would link a second, static copy of the library.
add_executable(test_provider messages_test.cpp objects_test.cpp one_sided_test.cpp)
millpond_folder_headers(test_provider PRIVATE tests)
target_link_libraries(test_provider PRIVATE millpond_api PkgConfig::provider_fabric
  GTest::gtest_main Threads::Threads)
target_compile_definitions(test_provider PRIVATE
  PROVIDER_FOLDER="$<TARGET_FILE_DIR:millpond_provider>")
set_target_properties(test_provider PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(test_provider millpond_provider)

# One process for them all, because merely loading libfabric takes longer than they do.
add_test(NAME Provider COMMAND test_provider)
set_tests_properties(Provider PROPERTIES TIMEOUT 120 LABELS provider)
