millpond_model(registration SOURCES owner_list_model.cpp)
