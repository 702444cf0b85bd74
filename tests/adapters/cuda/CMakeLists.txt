if(NOT TARGET millpond_cuda)
  return()
endif()

# It has the real driver's soname, and a folder of its own, so that only a test that asks loads it.
add_library(simulated_driver SHARED simulated_driver.cpp)
target_link_libraries(simulated_driver PRIVATE CUDA::toolkit)
set_target_properties(simulated_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} CXX_VISIBILITY_PRESET default)

millpond_test(cuda SOURCES cuda_test.cpp LINK millpond_cuda)
target_compile_definitions(test_cuda PRIVATE SIMULATED_DRIVER="$<TARGET_FILE:simulated_driver>")
add_dependencies(test_cuda simulated_driver)
