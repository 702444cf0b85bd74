// Pre-faults a pool on every node at once, then runs tasks that each use their own node's memory.
#include <cstdio>
#include <cstring>
#include <millpond/tbb.hpp>

using millpond::check;

int main() try {
  constexpr size_t kTile = 4096;
  mpnd_pool tiles = nullptr;
  check(mpnd_pool_create(kTile, nullptr, &tiles));

  millpond::NodeArenas arenas;
  arenas.prefault(tiles, 10'000);
  arenas.for_each([&](const millpond::NodeArena& arena) {
    tbb::parallel_for(0, 100'000, [&](int task) {
      void* tile = nullptr;
      check(mpnd_pool_get(tiles, &tile));
      std::memset(tile, task, kTile);
      check(mpnd_pool_put(tiles, tile));
    });
    std::printf("node %u is done, on %d CPUs\n", arena.node(), arena.max_concurrency());
  });
  check(mpnd_pool_destroy(tiles));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
