// One libFuzzer program for all that millpond parses. An input's first byte chooses the target,
// unless MILLPOND_FUZZ names one, so that a single corpus serves every run.
#include <array>
#include <string_view>

#include "tests/fuzz/input.hpp"

namespace mpnd::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*run)(Input&);
};

constexpr std::array kTargets{Target{"settings", fuzz_settings},
                              Target{"address", fuzz_address},
                              Target{"frames", fuzz_frames},
                              Target{"rings", fuzz_rings},
                              Target{"local_handshake", fuzz_local_handshake},
                              Target{"network", fuzz_network}};

const Target* only = nullptr;

}  // namespace
}  // namespace mpnd::fuzz

using namespace mpnd::fuzz;

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  for (const auto& [name, value] : {std::pair("MPND_LOG", "off"),
                                    {"MPND_TRANSPORTS", "shm"},
                                    {"MPND_ARENA_MAX", "256M"},
                                    {"MPND_HUGE_PAGES", "off"},
                                    {"MPND_REQUESTS_MAX", "256"},
                                    {"MPND_UNEXPECTED_MAX", "1M"},
                                    {"MPND_SHM_RING_BUDGET", "0"},
                                    {"MPND_CLOSE_TIMEOUT", "0"}}) {
    setenv(name, value, 1);
  }
  const char* name = std::getenv("MILLPOND_FUZZ");
  if (name == nullptr) return 0;
  only = std::ranges::find(kTargets, name, &Target::name);
  if (only != kTargets.end()) return 0;
  std::fprintf(stderr, "there is no fuzz target \"%s\"\n", name);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input(std::as_bytes(std::span(data, size)));
  const Target& target = kTargets[input.below(kTargets.size())];
  if (only != nullptr && only != &target) return -1;
  target.run(input);
  return 0;
}
