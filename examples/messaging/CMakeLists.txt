add_library(example_job STATIC job.c)
target_link_libraries(example_job PUBLIC millpond::millpond)

millpond_example(pingpong.c LINK example_job PAGE messaging.md)
millpond_example(ranks.c PAGE jobs.md)
foreach(source pingpong_cpp.cpp halo.c pipeline.cpp hash_table.cpp)
  millpond_example(${source} LINK example_job)
endforeach()
