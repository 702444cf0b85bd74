// A pipeline that hands buffers on. The first rank fills frames, each middle rank stamps them in
// place, and the last checks them. No stage keeps buffers of its own, or knows a frame's length
// before it comes.
#include <algorithm>
#include <cstdio>
#include <millpond/millpond.hpp>

#include "job.h"

namespace {

constexpr uint64_t kFrames = 200;
constexpr uint64_t kWindow = 8;  // Frames on their way at once, which bounds the memory in use.
constexpr uint64_t kFrameTag = 1;
constexpr uint64_t kDoneTag = 2;

size_t length_of(uint64_t frame) { return (1 + frame % 8) * 32 * 1024; }

void produce(millpond::Endpoint& endpoint, mpnd_peer last) {
  for (uint64_t frame = 0; frame < kFrames + kWindow; ++frame) {
    if (frame >= kWindow) endpoint.recv({last, kDoneTag}, {});
    if (frame >= kFrames) continue;
    millpond::Buffer buffer(length_of(frame));
    std::ranges::fill(buffer, static_cast<std::byte>(frame));
    endpoint.give(1, kFrameTag, std::move(buffer)).wait();
  }
}

void stamp(millpond::Endpoint& endpoint, mpnd_peer rank) {
  for (uint64_t frame = 0; frame < kFrames; ++frame) {
    millpond::Taken buffer = endpoint.take({rank - 1, kFrameTag});
    buffer.data()[rank - 1] ^= std::byte{0xff};
    endpoint.give(rank + 1, kFrameTag, std::move(buffer)).wait();
  }
}

/// Returns whether every frame was right.
bool consume(millpond::Endpoint& endpoint, mpnd_peer rank) {
  const size_t stamps = rank - 1;
  uint64_t right = 0;
  for (uint64_t frame = 0; frame < kFrames; ++frame) {
    const millpond::Taken buffer = endpoint.take({rank - 1, kFrameTag});
    const auto fill = static_cast<std::byte>(frame);
    const size_t stamped = std::count(buffer.begin(), buffer.begin() + stamps, ~fill);
    const size_t plain = std::count(buffer.begin() + stamps, buffer.end(), fill);
    right += stamped + plain == length_of(frame) ? 1 : 0;
    endpoint.send(0, kDoneTag, {});
  }
  std::printf("pipeline: %zu of %zu frames came through %u stages intact\n", right, kFrames,
              rank + 1);
  return right == kFrames;
}

}  // namespace

int main() try {
  const job self = job_start(3);
  auto endpoint = millpond::Endpoint::adopt(self.endpoint);
  const mpnd_peer last = self.size - 1;
  bool right = true;
  if (self.rank == 0) {
    produce(endpoint, last);
  } else if (self.rank < last) {
    stamp(endpoint, self.rank);
  } else {
    right = consume(endpoint, self.rank);
  }
  endpoint.close();
  return job_wait() != 0 || !right;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
