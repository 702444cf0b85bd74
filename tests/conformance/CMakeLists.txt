# The suite tests the transport that MPND_TRANSPORTS names, and shm if it names none.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
millpond_test(conformance SOURCES ${sources})
