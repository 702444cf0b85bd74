// More patterns of traffic, as in tools/measure/traffic.hpp.
#pragma once

#include "bench/harness/harness.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {

/// A round is a window of messages each way at once.
template <class Link>
class Duplex {
 public:
  Duplex(Link& link, const Rank& rank, const Shape& shape)
      : link_(link),
        peer_(1 - rank.index()),
        window_(shape.window),
        buffers_(2 * window_, shape),
        requests_(2 * window_) {}

  void run(uint64_t rounds, Touch touch) {
    for (; rounds > 0; --rounds, number_ += window_) {
      for (size_t in = 0; in < window_; ++in) {
        link_.start_receive(peer_, 0, 0, buffers_[in], requests_[in]);
      }
      for (size_t out = window_; out < 2 * window_; ++out) {
        write_payload(buffers_[out], number_ + out - window_, touch);
        link_.start_send(peer_, 0, buffers_[out], requests_[out]);
      }
      link_.wait(requests_);
      for (size_t in = 0; in < window_; ++in) check_payload(buffers_[in], number_ + in, touch);
    }
  }

 private:
  Link& link_;
  unsigned peer_;
  size_t window_;
  Buffers buffers_;
  std::vector<typename Link::Request> requests_;
  uint64_t number_ = 1;
};

/// A round is a window of messages from every other rank to rank 0, each window acknowledged.
template <class Link>
class FanIn {
 public:
  FanIn(Link& link, const Rank& rank, const Shape& shape)
      : link_(link),
        gathers_(rank.index() == 0),
        window_(shape.window),
        requests_(window_ * (gathers_ ? rank.count() - 1 : 1)),
        buffers_(requests_.size(), shape) {}

  void run(uint64_t rounds, Touch touch) {
    for (; rounds > 0; --rounds, number_ += window_) gathers_ ? gather(touch) : send(touch);
  }

 private:
  void send(Touch touch) {
    for (size_t index = 0; index < window_; ++index) {
      write_payload(buffers_[index], number_ + index, touch);
      link_.start_send(0, 0, buffers_[index], requests_[index]);
    }
    link_.wait(requests_);
    link_.receive(0, 0, {});
  }

  void gather(Touch touch) {
    for (size_t index = 0; index < requests_.size(); ++index) {
      link_.start_receive(1 + index / window_, 0, 0, buffers_[index], requests_[index]);
    }
    link_.wait(requests_);
    for (size_t index = 0; index < requests_.size(); ++index) {
      check_payload(buffers_[index], number_ + index % window_, touch);
      if (index % window_ == 0) link_.send(1 + index / window_, 0, {});
    }
  }

  Link& link_;
  bool gathers_;
  size_t window_;
  std::vector<typename Link::Request> requests_;
  Buffers buffers_;
  uint64_t number_ = 1;
};

/// Ranks 0 and 1 run the pattern. They have traded a message with each of the others, which sleep.
template <template <class> class Pattern, class Link>
void serve_among_idle(Link& link, const Rank& rank, const Shape& shape) {
  const bool active = rank.index() < 2;
  for (unsigned peer = active ? 2 : 0; peer < (active ? rank.count() : 2); ++peer) {
    if (active) link.send(peer, 0, {});
    link.receive(peer, 0, {});
    if (!active) link.send(peer, 0, {});
  }
  if (!active) return rank.serve([](uint64_t) { return 0; });
  Pattern<Link> pattern(link, rank, shape);
  rank.serve([&](uint64_t rounds) {
    usleep(500);  // The others go back to sleep.
    pattern.run(1, Touch::kEveryByte);
    const Stopwatch watch;
    pattern.run(rounds, shape.touch);
    return watch.seconds();
  });
}

}  // namespace bench
