find_package(CLI11 2.1 QUIET)
find_package(nlohmann_json 3.9 QUIET)
if(CLI11_FOUND AND nlohmann_json_FOUND)
  set(command_parts_found TRUE)
endif()
millpond_require("the millpond command" "CLI11 and nlohmann-json" command_parts_found)

# Only pair.cpp is timed. Optimising the others' large libraries would triple the build's time.
add_library(millpond_command_text OBJECT info.cpp main.cpp perf.cpp stat.cpp
  ../inspect/endpoints.cpp ../inspect/pools.cpp ../inspect/process.cpp)
# `stat` reads the library's structures in another process, so it needs their headers.
target_include_directories(millpond_command_text PRIVATE
  $<TARGET_PROPERTY:millpond_messaging,INCLUDE_DIRECTORIES>)
# Its copies of them have that process's virtual tables, and may be torn.
target_compile_options(millpond_command_text PRIVATE -fno-sanitize=vptr,bool,enum,alignment,null)
set_target_properties(millpond_command_text PROPERTIES UNITY_BUILD ON)
target_compile_options(millpond_command_text PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(millpond_command_text PRIVATE
  millpond_measure CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(millpond_command pair.cpp)
target_link_libraries(millpond_command PRIVATE millpond_command_text millpond_measure millpond)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(millpond_command PROPERTIES
  OUTPUT_NAME millpond INSTALL_RPATH "$ORIGIN/${to_libraries}")
install(TARGETS millpond_command)
