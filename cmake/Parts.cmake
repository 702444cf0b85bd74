# The vocabulary that the other CMake files use to declare parts of the project.

# millpond_folder_headers(TARGET SCOPE FOLDER) lets TARGET include "FOLDER/...". The source root is
# on no include path, so an include that runs against the order of the layers does not compile.
function(millpond_folder_headers target scope folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

# millpond_layer(FOLDER USES targets... [PLUGINS subfolders...]) makes millpond_FOLDER, a layer of
# the library, from the sources under FOLDER but for those of its plug-ins.
function(millpond_layer folder)
  cmake_parse_arguments(arg "" "" "USES;PLUGINS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.cpp)
  foreach(plugin IN LISTS arg_PLUGINS)
    list(FILTER sources EXCLUDE REGEX "^${folder}/${plugin}/")
  endforeach()
  add_library(millpond_${folder} OBJECT ${sources})
  millpond_folder_headers(millpond_${folder} PUBLIC ${folder})
  target_link_libraries(millpond_${folder} PUBLIC ${arg_USES})
  set_property(GLOBAL APPEND PROPERTY MILLPOND_LAYERS millpond_${folder})
endfunction()

# millpond_plugin(NAME LINK targets...) makes millpond_NAME, the network transport lib/millpond/NAME.so,
# from the calling folder's sources. It does not link the library, which may be a static one, but has
# a private copy of the few files of runtime/base that raise errors and own descriptors.
function(millpond_plugin name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(millpond_${name} MODULE ${sources}
    "$<FILTER:$<TARGET_OBJECTS:millpond_runtime>,INCLUDE,/base/(status|system|give_way)>")
  add_dependencies(millpond_${name} millpond_runtime)
  millpond_folder_headers(millpond_${name} PRIVATE runtime)
  millpond_folder_headers(millpond_${name} PRIVATE transport)
  target_compile_definitions(millpond_${name} PRIVATE MILLPOND_VERSION="${PROJECT_VERSION}")
  target_link_libraries(millpond_${name} PRIVATE millpond_api fmt::fmt ${arg_LINK})
  target_link_options(millpond_${name} PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map)
  set_target_properties(millpond_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} UNITY_BUILD ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/millpond)
  install(TARGETS millpond_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/millpond)
endfunction()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/millpond)

# millpond_export(TARGET AS name COMPONENT component) makes TARGET known as millpond::NAME, both in
# this build and to a find_package of the installed tree.
function(millpond_export target)
  cmake_parse_arguments(arg "" "AS;COMPONENT" "" ${ARGN})
  add_library(millpond::${arg_AS} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${arg_AS})
  install(TARGETS ${target} EXPORT millpond_${arg_COMPONENT})
  install(EXPORT millpond_${arg_COMPONENT} FILE ${arg_COMPONENT}.cmake NAMESPACE millpond::
    DESTINATION ${package_folder})
endfunction()

# millpond_add_folders(PARENT) adds each folder of PARENT that has a CMakeLists.txt.
function(millpond_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# millpond_require(PART NEEDS FOUND) leaves the calling folder out, and says so, unless the variable
# named FOUND is true.
macro(millpond_require part needs found)
  if(NOT ${found})
    message(STATUS "millpond: leaving out ${part}, which needs ${needs}")
    return()
  endif()
endmacro()

# millpond_example(SOURCE [LINK targets...] [PAGE page] [NO_RUN]) builds example_STEM on the public
# API. Tests check that it runs, and that docs/PAGE quotes it whole.
function(millpond_example source)
  cmake_parse_arguments(arg NO_RUN PAGE LINK ${ARGN})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE millpond::millpond ${arg_LINK})
  if(NOT arg_NO_RUN)
    add_test(NAME Example.${name} COMMAND example_${name})
    set_tests_properties(Example.${name} PROPERTIES TIMEOUT 60 LABELS examples)
  endif()
  if(arg_PAGE)
    add_test(NAME Example.${name}.IsQuoted COMMAND ${CMAKE_COMMAND}
      -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source} -DPAGE=${PROJECT_SOURCE_DIR}/docs/${arg_PAGE}
      -P ${PROJECT_SOURCE_DIR}/cmake/CheckQuoted.cmake)
    set_tests_properties(Example.${name}.IsQuoted PROPERTIES LABELS examples)
  endif()
endfunction()
