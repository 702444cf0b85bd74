find_path(relacy_include relacy/relacy.hpp)
millpond_require("the model checks" "Relacy" relacy_include)
if(MILLPOND_SANITIZE)
  return()  # Relacy switches stacks behind a sanitizer's back, and finds the same faults without it.
endif()

add_library(millpond_model STATIC check.cpp simulation.cpp)
target_include_directories(millpond_model SYSTEM PRIVATE ${relacy_include})
target_include_directories(millpond_model BEFORE PUBLIC include)
millpond_folder_headers(millpond_model PUBLIC tests)
foreach(layer IN LISTS layers)
  target_include_directories(millpond_model PUBLIC
    $<TARGET_PROPERTY:${layer},INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
target_link_libraries(millpond_model PUBLIC millpond_static fmt::fmt)
# The fortified longjmp refuses to jump between stacks.
target_compile_options(millpond_model PRIVATE -O1 -U_FORTIFY_SOURCE)

# millpond_model(NAME SOURCES files...) builds model_NAME and registers it as the test model.NAME.
function(millpond_model name)
  cmake_parse_arguments(arg "" "" "SOURCES" ${ARGN})
  add_executable(model_${name} ${arg_SOURCES})
  target_link_libraries(model_${name} PRIVATE millpond_model)
  target_link_options(model_${name} PRIVATE -no-pie)  # Statics keep their addresses from run to run.
  add_test(NAME model.${name} COMMAND model_${name})
  set_tests_properties(model.${name} PROPERTIES TIMEOUT 120 LABELS model)
endfunction()

millpond_add_folders(.)
