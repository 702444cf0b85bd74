millpond_model(event_queue SOURCES event_queue_model.cpp)
