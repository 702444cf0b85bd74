# On its own the program is a job of one; under mpirun every rank runs the tests of Together.
millpond_test(job SOURCES job_test.cpp)

find_program(MILLPOND_MPIRUN mpirun DOC "Open MPI's launcher, for the tests")
find_package(Python3 3.9 COMPONENTS Interpreter)
if(pmix_FOUND AND MILLPOND_MPIRUN AND Python3_FOUND AND MILLPOND_EXAMPLES)
  set(launchable TRUE)
endif()
millpond_require("the tests under mpirun" "PMIx, mpirun, Python 3 and the examples" launchable)

foreach(suite OneHost TwoHosts)
  add_test(NAME Mpirun.${suite}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/mpirun_test.py ${suite})
  set_tests_properties(Mpirun.${suite} PROPERTIES TIMEOUT 180 LABELS job
    SKIP_REGULAR_EXPRESSION "OK \\(skipped"
    ENVIRONMENT "MILLPOND_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};MILLPOND_MPIRUN=${MILLPOND_MPIRUN}")
endforeach()
