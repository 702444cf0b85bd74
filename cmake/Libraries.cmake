# The shared and the static library, made of the layers, and their install rules.

get_property(layers GLOBAL PROPERTY MILLPOND_LAYERS)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)

add_library(millpond SHARED ${objects})
add_library(millpond_static STATIC ${objects})

foreach(library millpond millpond_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME millpond)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE PkgConfig::hwloc fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

set(exports ${PROJECT_SOURCE_DIR}/cmake/millpond.map)
set_target_properties(millpond PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
# nodelete: threads may outlive a dlclose, and run our code to flush their caches when they exit.
target_link_options(millpond PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

if(NOT MILLPOND_SANITIZE)  # Clang leaves a sanitizer's runtime to the program.
  target_link_options(millpond PRIVATE LINKER:--no-undefined)
endif()

# A C program's linker does not add these by itself.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
target_link_libraries(millpond_static PRIVATE ${cxx_runtime})

millpond_export(millpond AS millpond COMPONENT shared)
millpond_export(millpond_static AS static COMPONENT static)
install(DIRECTORY include/millpond TYPE INCLUDE)
