millpond_test(buffers SOURCES arena_test.cpp buffers_test.cpp limits_test.cpp
  ../region/region_test.cpp)
