millpond_test(transport SOURCES cell_ring_test.cpp segment_test.cpp)
