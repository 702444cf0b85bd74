// A rank's millpond endpoint, connected to every rank of its team. The benchmarks give other
// libraries the same shape, so that each pattern of traffic is written once.
#pragma once

#include <millpond/tagged.h>

#include <millpond/error.hpp>

#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace measure {

class Link {
 public:
  using Request = mpnd_request;

  /// Every rank makes its link at the same point.
  explicit Link(const Rank& rank, bool shared = false) {
    const mpnd_endpoint_attr attr{
        .size = sizeof attr,
        .flags = MPND_ENDPOINT_LOCAL | (shared ? uint64_t{MPND_ENDPOINT_SHARED} : 0)};
    mpnd_endpoint opened = nullptr;
    millpond::check(mpnd_endpoint_open(&attr, &opened));
    endpoint_.reset(opened);
    mpnd_address mine;
    millpond::check(mpnd_endpoint_address(opened, &mine));
    // Added in order and before any progress, so a peer's number is its rank.
    for (const mpnd_address& address : rank.gather(mine)) {
      mpnd_peer peer = 0;
      millpond::check(mpnd_peer_add(opened, &address, &peer));
    }
  }

  /// Takes over an endpoint whose peer numbers are the ranks.
  explicit Link(mpnd_endpoint endpoint) : endpoint_(endpoint) {}

  [[nodiscard]] mpnd_endpoint endpoint() const { return endpoint_.get(); }

  void send(unsigned peer, uint64_t tag, Bytes message) {
    millpond::check(mpnd_send(endpoint(), peer, tag, message.data(), message.size()));
  }

  void receive(unsigned peer, uint64_t tag, Bytes room) {
    millpond::check(mpnd_recv(endpoint(), peer, tag, 0, room.data(), room.size(), nullptr));
  }

  void start_send(unsigned peer, uint64_t tag, Bytes message, Request& request) {
    persist([&] {
      return mpnd_isend(endpoint(), peer, tag, message.data(), message.size(), nullptr, &request);
    });
  }

  /// `peer` may be MPND_ANY_PEER.
  void start_receive(unsigned peer, uint64_t tag, uint64_t ignore, Bytes room, Request& request) {
    millpond::check(
        mpnd_irecv(endpoint(), peer, tag, ignore, room.data(), room.size(), nullptr, &request));
  }

  void wait(std::span<Request> requests) {
    millpond::check(
        mpnd_wait_all(endpoint(), requests.size(), requests.data(), MPND_FOREVER, nullptr));
  }

  /// Whether there was work.
  bool progress() {
    const int work = mpnd_progress(endpoint());
    if (work < 0) millpond::check(static_cast<mpnd_status>(work));
    return work > 0;
  }

  [[nodiscard]] uint64_t statistic(const char* name) const {
    uint64_t value = 0;
    millpond::check(mpnd_endpoint_statistic(endpoint(), name, &value));
    return value;
  }

  /// Repeats a call for as long as it says to retry.
  void persist(const auto& call) {
    mpnd_status status = MPND_OK;
    while ((status = call()) == MPND_ERR_RETRY) [[unlikely]] {
      progress();
    }
    millpond::check(status);
  }

 private:
  millpond::Owned<mpnd_endpoint, mpnd_endpoint_close> endpoint_;
};

}  // namespace measure
