find_package(CUDAToolkit 11 QUIET GLOBAL)
millpond_require("the CUDA pools" "the CUDA toolkit" CUDAToolkit_FOUND)

# Headers over the public API. They load the driver when a pool is made, and link none of CUDA.
add_library(millpond_cuda INTERFACE)
target_include_directories(millpond_cuda INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(millpond_cuda INTERFACE CUDA::toolkit ${CMAKE_DL_LIBS})
millpond_export(millpond_cuda AS cuda COMPONENT cuda)
install(DIRECTORY include/millpond TYPE INCLUDE)
