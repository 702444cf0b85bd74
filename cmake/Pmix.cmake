# Joining a job. Only PMIx's headers are needed here: its library is loaded when a job is joined.

pkg_check_modules(pmix QUIET pmix>=3.0)
if(pmix_FOUND)
  pkg_get_variable(pmix_folder pmix libdir)
  list(TRANSFORM pmix_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE pmix_includes)
  set_source_files_properties(messaging/job/pmix.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "${pmix_includes}" COMPILE_DEFINITIONS MILLPOND_PMIX_FOLDER="${pmix_folder}")
  set_source_files_properties(messaging/job/no_pmix.cpp PROPERTIES HEADER_FILE_ONLY ON)
else()
  message(STATUS "millpond: leaving out joining a job under mpirun or srun, which needs PMIx")
  set_source_files_properties(messaging/job/pmix.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
