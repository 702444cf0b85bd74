pkg_check_modules(provider_fabric QUIET IMPORTED_TARGET GLOBAL libfabric>=1.17)
millpond_require("the libfabric provider" "libfabric 1.17 or later" provider_fabric_FOUND)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(millpond_provider MODULE ${sources})
millpond_folder_headers(millpond_provider PRIVATE adapters)
target_link_libraries(millpond_provider PRIVATE millpond::millpond PkgConfig::provider_fabric)
target_compile_definitions(millpond_provider PRIVATE
  MILLPOND_MAJOR=${PROJECT_VERSION_MAJOR} MILLPOND_MINOR=${PROJECT_VERSION_MINOR})
# nodelete: libfabric unloads its providers at exit, when a host may still hold their objects.
target_link_options(millpond_provider PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(millpond_provider PROPERTIES
  OUTPUT_NAME millpond-fi
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libfabric
  INSTALL_RPATH $ORIGIN/..
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS millpond_provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/libfabric)
