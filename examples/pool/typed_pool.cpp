// Pooled objects with owning pointers, and a standard container on pooled memory.
#include <cstdio>
#include <map>
#include <millpond/pool.hpp>
#include <thread>

struct Particle {
  double position;
  double speed;
};

int main() try {
  millpond::Pool<Particle> particles({.purpose = "particles"});
  auto particle = particles.make(0.0, 1.5);
  std::thread([owned = std::move(particle)] {  // Any thread may let it go.
    std::printf("speed %g\n", owned->speed);
  })
      .join();

  millpond::MemoryResource resource;
  std::pmr::map<int, double> energies(&resource);
  energies[7] = 0.25;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
