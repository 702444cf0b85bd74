# Finds Open MPI: the target PkgConfig::openmpi, and its launcher. Sets openmpi_runs if both exist.
pkg_check_modules(openmpi QUIET IMPORTED_TARGET ompi-c)
find_program(MILLPOND_MPIRUN mpirun DOC "Open MPI's launcher")
if(openmpi_FOUND AND MILLPOND_MPIRUN)
  set(openmpi_runs TRUE)
endif()
