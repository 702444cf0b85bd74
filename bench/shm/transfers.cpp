// Latency, rate and bandwidth between two processes.
#include <millpond/handover.h>

#include "bench/shm/contest.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

/// Stream's rounds, but the sender gives away a fresh buffer each time and the receiver borrows it.
template <class Link>
class HandOver {
 public:
  HandOver(Link& link, const Rank& rank, const Shape& shape)
      : link_(link), gives_(rank.index() == 0), size_(shape.size), requests_(shape.window) {}

  void run(uint64_t rounds, Touch touch) {
    while (rounds-- > 0) gives_ ? give_window(touch) : take_window(touch);
  }

 private:
  void give_window(Touch touch) {
    for (mpnd_request& request : requests_) {
      void* buffer = nullptr;
      millpond::check(mpnd_buffer_get(size_, &buffer));
      write_payload({static_cast<std::byte*>(buffer), size_}, number_++, touch);
      link_.persist(
          [&] { return mpnd_give(link_.endpoint(), 1, 0, buffer, size_, nullptr, &request); });
    }
    link_.wait(requests_);
    link_.receive(1, 0, {});
  }

  void take_window(Touch touch) {
    for (mpnd_request& request : requests_) {
      millpond::check(mpnd_take(link_.endpoint(), 0, 0, 0, nullptr, &request));
    }
    for (const mpnd_request request : requests_) {
      mpnd_event event;
      millpond::check(mpnd_wait(link_.endpoint(), request, MPND_FOREVER, &event));
      if (event.length != size_) report_damage(number_, size_);
      check_payload({static_cast<std::byte*>(event.buffer), size_}, number_++, touch);
      millpond::check(mpnd_release(link_.endpoint(), event.buffer));
    }
    link_.send(0, 0, {});
  }

  Link& link_;
  bool gives_;
  size_t size_;
  std::vector<mpnd_request> requests_;
  uint64_t number_ = 1;
};

/// Ours runs `Ours`, and the peers a stream of the same shape.
template <template <class> class Ours>
void bandwidth(const Run& run, Memory memory, Touch touch, const std::string& variant = "") {
  for (const uint64_t size : run.sizes({64 << 10, 1 << 20, 16 << 20})) {
    const Shape shape{size, kBandwidthWindow, memory, touch};
    Contest(run).millpond<Ours>(shape).template ucx<Stream>(shape).compare(
        {.size = size,
         .unit = kGigabytesPerSecond,
         .work = static_cast<double>(size * shape.window),
         .variant = variant});
  }
}

}  // namespace

void latency(const Run& run) {
  for (const uint64_t size : run.sizes({8, 1 << 10, 16 << 10})) {
    const Shape shape{size};
    Contest(run)
        .both<PingPong>(shape)
        .bare<PingPong>(shape, "bare")
        .line_limit(size)
        .compare({.size = size, .work = 2});
  }
}

void rate(const Run& run) {
  for (const uint64_t size : run.sizes({8, 256})) {
    const Shape shape{size, kRateWindow};
    Contest(run)
        .both<Stream>(shape)
        .bare<Stream>(shape, "bare")
        .compare({.size = size, .unit = kMillionsPerSecond, .work = kRateWindow});
  }
}

void pooled(const Run& run) { bandwidth<Stream>(run, Memory::kPooled, Touch::kEnds); }

void plain(const Run& run) { bandwidth<Stream>(run, Memory::kPlain, Touch::kEnds); }

void touched(const Run& run) {
  bandwidth<Stream>(run, Memory::kPooled, Touch::kEveryByte);
  bandwidth<HandOver>(run, Memory::kPooled, Touch::kEveryByte, "handover");
}

}  // namespace bench
