millpond_test(blocks SOURCES buffer_ring_test.cpp doorbell_test.cpp event_queue_test.cpp
  receive_queue_test.cpp steady_state_test.cpp)
