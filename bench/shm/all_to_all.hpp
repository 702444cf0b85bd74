// A pattern of traffic for any number of ranks.
#pragma once

#include "bench/harness/harness.hpp"
#include "tools/measure/traffic.hpp"

namespace bench {

/// A round is a message from every rank to every other.
template <class Link>
class AllToAll {
 public:
  AllToAll(Link& link, const Rank& rank, const Shape& shape)
      : link_(link),
        self_(rank.index()),
        ranks_(rank.count()),
        buffers_(ranks_, shape),
        requests_(2 * (ranks_ - 1)) {}

  void run(uint64_t rounds, Touch touch) {
    for (; rounds > 0; --rounds, number_ += ranks_) {
      write_payload(buffers_[self_], number_ + self_, touch);
      auto request = requests_.begin();
      for_others(
          [&](unsigned peer) { link_.start_receive(peer, 0, 0, buffers_[peer], *request++); });
      for_others([&](unsigned peer) { link_.start_send(peer, 0, buffers_[self_], *request++); });
      link_.wait(requests_);
      for_others([&](unsigned peer) { check_payload(buffers_[peer], number_ + peer, touch); });
    }
  }

 private:
  void for_others(const auto& visit) const {
    for (unsigned step = 1; step < ranks_; ++step) visit((self_ + step) % ranks_);
  }

  Link& link_;
  unsigned self_;
  unsigned ranks_;
  Buffers buffers_;
  std::vector<typename Link::Request> requests_;
  uint64_t number_ = 1;
};

}  // namespace bench
