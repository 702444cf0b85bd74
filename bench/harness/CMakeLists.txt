add_library(millpond_harness STATIC harness.cpp machine.cpp main.cpp report.cpp)
set_target_properties(millpond_harness PROPERTIES UNITY_BUILD ON)
millpond_folder_headers(millpond_harness PUBLIC bench)
target_link_libraries(millpond_harness PUBLIC millpond_measure millpond)
