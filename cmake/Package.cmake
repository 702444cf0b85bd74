# What lets other projects use an installed tree. Every path in it is relative, so it can be moved.

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/millpond-config.cmake.in package/millpond-config.cmake
  INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/millpond-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/millpond-config.cmake
  ${PROJECT_BINARY_DIR}/package/millpond-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(static_needs ${cxx_runtime} ${CMAKE_DL_LIBS} pthread)
list(JOIN static_needs " -l" static_needs)
configure_file(cmake/millpond.pc.in package/millpond.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/millpond.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(manual ${CMAKE_INSTALL_DATAROOTDIR}/doc/millpond)
install(DIRECTORY docs examples DESTINATION ${manual} PATTERN CMakeLists.txt EXCLUDE)
install(FILES CHANGELOG.md DESTINATION ${manual})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The millpond maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The libraries, headers, plug-ins and the millpond command.")
  # The static library looks for its plug-ins under the prefix that it was built for.
  set(CPACK_PACKAGING_INSTALL_PREFIX ${CMAKE_INSTALL_PREFIX})
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/triggers)
  file(WRITE ${CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA} "activate-noawait ldconfig\n")
  # pkg-config and the static library need these.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libhwloc-dev, libfmt-dev")
  include(CPack)
endif()
