// static_traffic SIZE WINDOW: a stream over the static library, or a ping-pong if WINDOW is 1.
//
// It answers each count on its standard input with the seconds that so many rounds take.
#include <fmt/core.h>

#include <iostream>

#include "tools/measure/link.hpp"
#include "tools/measure/traffic.hpp"

int main(int argc, char** argv) try {
  using namespace measure;
  if (argc != 3) throw std::invalid_argument("it takes a size and a window");
  const Shape shape{std::stoul(argv[1]), std::stoul(argv[2])};
  Team team(2, [&](const Rank& rank) {
    Link link(rank);
    shape.window == 1 ? serve_traffic<PingPong>(link, rank, shape)
                      : serve_traffic<Stream>(link, rank, shape);
  });
  for (uint64_t count = 0; std::cin >> count; flush_output()) fmt::print("{}\n", team(count));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", argv[0], error.what());
  return EXIT_FAILURE;
}
