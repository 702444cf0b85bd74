millpond_example(buffer_ring.c PAGE buffer-ring.md)
millpond_example(doorbells.cpp PAGE doorbells.md)
millpond_example(event_queue.cpp PAGE event-queue.md)
millpond_example(receive_queue.c PAGE receive-queue.md)
