# ThreadSanitizer cannot see the synchronisation inside a TBB that was built without it.
if(TARGET millpond_tbb AND NOT MILLPOND_SANITIZE MATCHES thread)
  millpond_test(tbb SOURCES await_test.cpp node_arena_test.cpp LINK millpond_tbb)
endif()
