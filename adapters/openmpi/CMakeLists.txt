include(${PROJECT_SOURCE_DIR}/cmake/OpenMpi.cmake)
# A component is built against Open MPI's internals, which change with each series.
find_file(openmpi_internals ompi/mca/pml/pml.h PATHS ${openmpi_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
if(openmpi_internals AND openmpi_VERSION MATCHES "^4\\.1\\.")
  set(openmpi_fits TRUE)
endif()
millpond_require("the Open MPI component" "Open MPI 4.1 with its internal headers" openmpi_fits)

add_library(millpond_pml MODULE
  component.c endpoint.c payload.c peers.c probe.c receive.c request.c send.c wildcards.c)
target_link_libraries(millpond_pml PRIVATE millpond::millpond PkgConfig::openmpi)
set_target_properties(millpond_pml PROPERTIES
  PREFIX "" OUTPUT_NAME mca_pml_millpond C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/openmpi INSTALL_RPATH $ORIGIN/..
  # One translation unit, so that a message's path inlines across the files.
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(millpond_pml PRIVATE -mcx16) # Open MPI's inline free lists need it.
endif()
install(TARGETS millpond_pml LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/openmpi)
