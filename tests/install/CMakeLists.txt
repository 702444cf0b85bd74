# A program that is built without a sanitizer cannot use a library that was built with one.
if(NOT MILLPOND_SANITIZE)
  add_test(NAME Install.AMovedTreeServesACProgram COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/moved_tree
    ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_tests_properties(Install.AMovedTreeServesACProgram PROPERTIES TIMEOUT 120 LABELS install
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
