// Patterns of traffic between ranks 0 and 1, over anything that is shaped like Link and Rank.
//
// Both ranks make the same pattern and run the same number of its rounds.
#pragma once

#include <vector>

#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace measure {

inline constexpr size_t kRateWindow = 64;
inline constexpr size_t kBandwidthWindow = 8;

/// A round is a message each way.
template <class Link>
class PingPong {
 public:
  PingPong(Link& link, const auto& rank, const Shape& shape)
      : link_(link), peer_(1 - rank.index()), buffers_(2, shape) {}

  void run(uint64_t rounds, Touch touch) {
    const Bytes out = buffers_[0];
    const Bytes in = buffers_[1];
    const bool leads = peer_ == 1;
    for (const uint64_t last = number_ + rounds; number_ < last; ++number_) {
      write_payload(out, number_, touch);
      if (leads) link_.send(peer_, 0, out);
      link_.receive(peer_, 0, in);
      if (!leads) link_.send(peer_, 0, out);
      check_payload(in, number_, touch);
    }
  }

 private:
  Link& link_;
  unsigned peer_;
  Buffers buffers_;
  uint64_t number_ = 1;
};

/// A round is a window of non-blocking sends from rank 0, each from a buffer of its own to a buffer
/// of its own, and an empty acknowledgement.
template <class Link>
class Stream {
 public:
  Stream(Link& link, const auto& rank, const Shape& shape)
      : link_(link),
        sends_(rank.index() == 0),
        tag_(shape.tag),
        buffers_(shape.window, shape),
        requests_(shape.window) {}

  void run(uint64_t rounds, Touch touch) {
    for (; rounds > 0; --rounds, number_ += requests_.size()) {
      sends_ ? send_window(touch) : receive_window(touch);
    }
  }

 private:
  void send_window(Touch touch) {
    for (size_t index = 0; index < requests_.size(); ++index) {
      write_payload(buffers_[index], number_ + index, touch);
      link_.start_send(1, tag_, buffers_[index], requests_[index]);
    }
    link_.wait(requests_);
    link_.receive(1, tag_, {});
  }

  void receive_window(Touch touch) {
    const std::span requests(requests_);
    for (size_t index = 0; index < requests.size(); ++index) {
      link_.start_receive(0, tag_, 0, buffers_[index], requests[index]);
    }
    // A program that reads its messages starts on the first while the others are on their way.
    if (touch == Touch::kEnds) link_.wait(requests);
    for (size_t index = 0; index < requests.size(); ++index) {
      if (touch == Touch::kEveryByte) link_.wait(requests.subspan(index, 1));
      check_payload(buffers_[index], number_ + index, touch);
    }
    link_.send(0, tag_, {});
  }

  Link& link_;
  bool sends_;
  uint64_t tag_;
  Buffers buffers_;
  std::vector<typename Link::Request> requests_;
  uint64_t number_ = 1;
};

/// Answers the team with the seconds that so many rounds of the pattern take. Before the first
/// sample and every sixteenth, a round that is not timed checks every byte.
template <template <class> class Pattern, class Link>
void serve_traffic(Link& link, const auto& rank, const Shape& shape) {
  Pattern<Link> pattern(link, rank, shape);
  // A rank that has finished may still owe another its progress.
  const auto meet = [&] { rank.barrier([&] { link.progress(); }); };
  uint64_t samples = 0;
  rank.serve([&](uint64_t rounds) {
    if (samples++ % 16 == 0) {
      pattern.run(1, Touch::kEveryByte);
      meet();
    }
    const Stopwatch watch;
    pattern.run(rounds, shape.touch);
    const double seconds = watch.seconds();
    meet();
    return seconds;
  });
}

}  // namespace measure
