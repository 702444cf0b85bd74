# How everything in the tree is compiled, and where it lands.

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an installed one, so the same relative paths serve both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Designated initializers that leave fields zero are how attribute structs are meant to be filled.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")

# Inside a project that names no build type, the library is still optimised.
add_compile_options($<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:C,CXX>>:-O3> $<$<CONFIG:>:-DNDEBUG>)

# Prefetching for writing. Every x86-64 CPU since 2006 has the instruction, or ignores it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-mprfchw>)
endif()

if(MILLPOND_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${MILLPOND_SANITIZE}>"
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=${MILLPOND_SANITIZE})
endif()
