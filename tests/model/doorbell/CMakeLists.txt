millpond_model(doorbell SOURCES doorbell_model.cpp)
