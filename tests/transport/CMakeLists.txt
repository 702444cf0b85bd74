millpond_test(transport SOURCES cell_ring_test.cpp)
