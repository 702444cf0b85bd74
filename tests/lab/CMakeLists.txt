# The virtual machine runs every program whose name starts with test_lab.
millpond_test(lab SOURCES huge_pages_test.cpp placement_test.cpp)
if(TARGET millpond_tbb)
  target_sources(test_lab PRIVATE node_arenas_test.cpp)
  target_link_libraries(test_lab PRIVATE millpond_tbb)
endif()
if(TARGET millpond_verbs)
  target_sources(test_lab PRIVATE verbs_test.cpp)
  add_library(lab_resend MODULE resend.cpp)
  target_link_libraries(lab_resend PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(lab_resend PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(test_lab millpond_verbs lab_resend)
endif()

# The guest sees only the build folder.
foreach(script conformance guest network)
  configure_file(${script} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lab_${script} COPYONLY)
endforeach()
