millpond_test(measure SOURCES measure_test.cpp LINK millpond_measure)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND AND TARGET millpond_command)
  set(command_testable TRUE)
endif()
millpond_require("the command's tests" "the command and Python 3" command_testable)

foreach(library millpond static)
  add_executable(hung_${library} hung.c)
  target_link_libraries(hung_${library} PRIVATE millpond::${library})
endforeach()
target_link_options(hung_static PRIVATE -s LINKER:--gc-sections)

foreach(suite Usage Info Perf Stat SettingsPage)
  add_test(NAME Command.${suite}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py ${suite})
  set_tests_properties(Command.${suite} PROPERTIES
    TIMEOUT 120 LABELS tools
    ENVIRONMENT "MILLPOND_COMMAND=$<TARGET_FILE:millpond_command>;MILLPOND_SANITIZE=${MILLPOND_SANITIZE}")
endforeach()
