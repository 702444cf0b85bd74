millpond_model(buffer_ring SOURCES buffer_ring_model.cpp)
