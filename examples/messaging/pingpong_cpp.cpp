// Two processes bounce ever longer messages. Whoever receives one learns its length by probing.
#include <cstdio>
#include <millpond/millpond.hpp>
#include <numeric>
#include <vector>

#include "job.h"

int main() try {
  constexpr uint64_t kTag = 7;
  constexpr size_t kTurns = 20;
  const job self = job_start(2);
  auto endpoint = millpond::Endpoint::adopt(self.endpoint);
  const mpnd_peer other = 1 - self.rank;

  std::vector<int> ball{1};
  for (size_t turn = 0; turn < kTurns; ++turn) {
    if (turn % 2 == self.rank) {
      ball.resize(2 * ball.size(), 1);
      endpoint.send(other, kTag, ball);
    } else if (const auto next = endpoint.claim({other, kTag})) {
      ball.resize(next->event.length / sizeof(int));
      endpoint.irecv_claimed(*next, ball).wait();
    }
  }
  const int sum = std::reduce(ball.begin(), ball.end());
  if (self.rank == 0) std::printf("ping-pong: the last message held %d ones\n", sum);

  endpoint.close();
  return job_wait() != 0 || sum != 1 << kTurns;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
