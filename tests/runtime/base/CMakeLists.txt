millpond_test(base SOURCES handle_table_test.cpp settings_test.cpp)
