#include <array>
#include <millpond/buffer_ring.hpp>
#include <millpond/doorbell.hpp>
#include <millpond/event_queue.hpp>
#include <millpond/receive_queue.hpp>

#include "tests/runtime/blocks/drivers.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

using SteadyState = EachPolicy;
FOR_EACH_POLICY(SteadyState);

TEST_P(SteadyState, NoBlockMakesASystemCall) {
  SKIP_IF_SANITIZED("a sanitizer makes system calls of its own");
  millpond::BufferRing ring(4, 64, {.single_owner = single_owner()});
  millpond::Doorbells<uint64_t> doorbells;
  millpond::ReceiveQueue receives(4, {.single_owner = single_owner()});
  millpond::EventQueue events({.single_owner = single_owner()});
  const auto use_each = [&] {
    const std::array<mpnd_receive_entry, 1> batch{};
    if (!ring.claim() || !doorbells.allocate() || receives.post(batch).count != 1) return false;
    const auto receive = receives.take();
    return receive && receives.complete(receive->slot) == nullptr && events.post({}) &&
           events.take() && !events.take();
  };
  in_own_process([&] {
    std::atomic<uint64_t> calls = 0;
    count_system_calls(calls, [&] {
      EXPECT_TRUE(use_each());
      const uint64_t to_warm_up = calls;
      for (unsigned round = 0; round < kRounds; ++round) EXPECT_TRUE(use_each());
      EXPECT_EQ(calls, to_warm_up);
    });
  });
}

}  // namespace
}  // namespace mpnd::test
