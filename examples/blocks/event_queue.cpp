// Accepts work only once its completion has room, and completes it on other threads.
#include <cstdio>
#include <millpond/event_queue.hpp>
#include <thread>
#include <vector>

int main() try {
  millpond::EventQueue queue({.capacity = 2, .max_capacity = 4});
  std::vector<std::jthread> workers;
  while (auto room = queue.reserve()) {  // Grows to 4, and then refuses.
    workers.emplace_back([room = std::move(*room), tag = workers.size()]() mutable {
      std::move(room).post({.tag = tag});  // Never finds the queue full.
    });
  }
  workers.clear();
  while (const auto event = queue.take()) std::puts(millpond::to_string(*event).c_str());
} catch (const millpond::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
