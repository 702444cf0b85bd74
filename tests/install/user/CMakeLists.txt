# A user's project, in C alone.
cmake_minimum_required(VERSION 3.25)
project(user C)
find_package(millpond 0.1 REQUIRED COMPONENTS static)

foreach(library millpond static)
  add_executable(with_${library} ${SOURCES}/pingpong.c ${SOURCES}/job.c)
  target_link_libraries(with_${library} PRIVATE millpond::${library})
endforeach()
