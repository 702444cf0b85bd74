# What `millpond perf` and the benchmarks have in common. Like any user, it calls the public API;
# it only borrows the library's reader of sizes.
add_library(millpond_measure STATIC EXCLUDE_FROM_ALL
  measure/cpus.cpp measure/figures.cpp measure/payload.cpp measure/team.cpp
  "$<FILTER:$<TARGET_OBJECTS:millpond_runtime>,INCLUDE,/setting_value>")
add_dependencies(millpond_measure millpond_runtime)
set_target_properties(millpond_measure PROPERTIES UNITY_BUILD ON)
millpond_folder_headers(millpond_measure PUBLIC tools)
millpond_folder_headers(millpond_measure PUBLIC runtime)
target_link_libraries(millpond_measure PUBLIC millpond_api fmt::fmt Threads::Threads)
if(MILLPOND_SANITIZE)
  target_compile_definitions(millpond_measure PRIVATE MILLPOND_SANITIZED)
endif()

add_subdirectory(command)
