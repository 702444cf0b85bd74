if(TARGET millpond_tbb)
  millpond_example(node_arenas.cpp LINK millpond_tbb PAGE tbb.md)
endif()
