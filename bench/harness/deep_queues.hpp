// Patterns of traffic, as in tools/measure/traffic.hpp, that make the queues of matching deep.
#pragma once

#include <millpond/endpoint.h>

#include "bench/harness/harness.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {

enum class First { kReceives, kMessages };

/// A round is a window of messages to rank 0, each with a tag of its own. One side queues all of
/// its operations in order, and the other then starts its own in reverse. All of that is timed.
/// The shape's tag holds the bits that the receives ignore; if any, they also ignore the sender.
template <class Link, First kFirst>
class Reversed {
 public:
  Reversed(Link& link, const auto& rank, const Shape& shape)
      : link_(link),
        receives_(rank.index() == 0),
        ignore_(shape.tag),
        words_(shape.window),
        requests_(shape.window) {}

  void run(uint64_t rounds, Touch touch) {
    const unsigned peer = receives_ ? 1 : 0;
    const size_t depth = requests_.size();
    for (; rounds > 0; --rounds, number_ += depth) {
      if (receives_ == (kFirst == First::kReceives)) {
        for (size_t index = 0; index < depth; ++index) start(index, touch);
        link_.send(peer, kQueued, {});
      } else {
        link_.receive(peer, kQueued, {});
        for (size_t index = depth; index-- > 0;) start(index, touch);
      }
      link_.wait(requests_);
      for (size_t index = 0; receives_ && index < depth; ++index) {
        check_payload(word(index), number_ + index, touch);
      }
      // Keeps the next round's messages out of this round's queue.
      if (kFirst == First::kMessages) {
        receives_ ? link_.send(peer, kQueued, {}) : link_.receive(peer, kQueued, {});
      }
    }
  }

 private:
  static constexpr uint64_t kQueued = 0;

  Bytes word(size_t index) { return std::as_writable_bytes(std::span(&words_[index], 1)); }

  void start(size_t index, Touch touch) {
    const uint64_t tag = index + 1;
    if (receives_) {
      link_.start_receive(ignore_ != 0 ? MPND_ANY_PEER : 1, tag, ignore_, word(index),
                          requests_[index]);
    } else {
      write_payload(word(index), number_ + index, touch);
      link_.start_send(0, tag | (ignore_ & (tag << 32)), word(index), requests_[index]);
    }
  }

  Link& link_;
  bool receives_;
  uint64_t ignore_;
  std::vector<uint64_t> words_;
  std::vector<typename Link::Request> requests_;
  uint64_t number_ = 1;
};

template <class Link>
using Posted = Reversed<Link, First::kReceives>;
template <class Link>
using Unexpected = Reversed<Link, First::kMessages>;

}  // namespace bench
