millpond_model(shm SOURCES shm_model.cpp)
