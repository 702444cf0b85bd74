millpond_model(pool SOURCES pool_model.cpp)
