// The buffer ring's only shared state is its slot bitmap.
#include <array>

#include "runtime/base/slot_bitmap.hpp"
#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

/// Three threads claim, use and release. `Slots` spans words of two.
template <uint32_t Slots>
struct Rotation : model::Scenario {
  SlotBitmap<Concurrent, 2> slots{Slots};
  std::array<Plain<unsigned>, Slots> entries;

  void run(unsigned thread) override {
    for (int round = 0; round < 3; ++round) {
      const std::optional<uint32_t> slot = slots.claim();
      if (!slot) continue;
      entries.at(*slot) = thread;
      require(slots.release(*slot));
    }
  }

  void finish() override { require(slots.held() == 0); }
};

/// Of two releases of one claim, exactly one succeeds.
struct RacingReleases : model::Scenario {
  SlotBitmap<Concurrent> slots{2};
  int released = 0;

  RacingReleases() { require(slots.claim() == 0U); }
  void run(unsigned) override { released += slots.release(0) ? 1 : 0; }
  void finish() override { require(released == 1 && slots.held() == 0); }
};

}  // namespace

int main() {
  return model::check({.cases = {model::scenario<Rotation<2>>("fewer slots than threads", {3}),
                                 model::scenario<Rotation<3>>("slots in two words", {3}),
                                 model::scenario<RacingReleases>("racing releases", {2, 200})},
                       .files = "slot_bitmap.hpp"});
}
