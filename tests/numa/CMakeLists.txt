millpond_test(numa SOURCES topology_test.cpp)
