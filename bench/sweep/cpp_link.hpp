// millpond's C++ layer in the shape of measure::Link.
#pragma once

#include <millpond/endpoint.hpp>

#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace bench {

class CppLink {
 public:
  using Request = millpond::Request;

  explicit CppLink(const measure::Rank& rank) : endpoint_({.flags = MPND_ENDPOINT_LOCAL}) {
    for (const mpnd_address& each : rank.gather(endpoint_.address())) endpoint_.add_peer(each);
  }

  void send(unsigned peer, uint64_t tag, measure::Bytes message) {
    endpoint_.send(peer, tag, message);
  }

  void receive(unsigned peer, uint64_t tag, measure::Bytes room) {
    endpoint_.recv({peer, tag}, room);
  }

  void start_send(unsigned peer, uint64_t tag, measure::Bytes message, Request& request) {
    request = endpoint_.isend(peer, tag, message);
  }

  void start_receive(unsigned peer, uint64_t tag, uint64_t ignore, measure::Bytes room,
                     Request& request) {
    request = endpoint_.irecv({peer, tag, ignore}, room);
  }

  static void wait(std::span<Request> requests) { millpond::wait_all(requests); }

  bool progress() { return endpoint_.progress(); }

 private:
  millpond::Endpoint endpoint_;
};

}  // namespace bench
