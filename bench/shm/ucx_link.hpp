// UCX's UCP layer in the shape of measure::Link, used as an MPI uses it.
#pragma once

#include <millpond/endpoint.h>
#include <sched.h>
#include <ucp/api/ucp.h>

#include <vector>

#include "bench/harness/harness.hpp"
#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace bench {

/// Every link that this process makes from now on has UCX's best settings for one host.
void tune_ucx();

/// Every wait in this process from now on gives up the CPU when it finds no work.
void make_ucx_yield();

class UcxLink {
 public:
  using Request = void*;  ///< Null once done.

  static constexpr ucp_request_param_t kNoOptions{};

  explicit UcxLink(const Rank& rank, bool shared = false);

  [[nodiscard]] ucp_context_h context() const { return context_.get(); }
  [[nodiscard]] ucp_worker_h worker() const { return worker_.get(); }
  [[nodiscard]] ucp_ep_h endpoint(unsigned peer) const { return endpoints_[peer]; }

  void send(unsigned peer, uint64_t tag, Bytes message) {
    Request request = nullptr;
    start_send(peer, tag, message, request);
    finish(request);
  }

  void receive(unsigned peer, uint64_t tag, Bytes room) {
    Request request = nullptr;
    start_receive(peer, tag, 0, room, request);
    finish(request);
  }

  void start_send(unsigned peer, uint64_t tag, Bytes message, Request& request) {
    request = started(ucp_tag_send_nbx(endpoints_[peer], message.data(), message.size(),
                                       source_ | tag, &kNoOptions));
  }

  void start_receive(unsigned peer, uint64_t tag, uint64_t ignore, Bytes room, Request& request) {
    const uint64_t ignored = peer == MPND_ANY_PEER ? ignore | ~uint64_t{0} << kTagBits : ignore;
    request = started(ucp_tag_recv_nbx(worker(), room.data(), room.size(),
                                       uint64_t{peer} << kTagBits | tag, ~ignored, &kNoOptions));
  }

  void wait(std::span<Request> requests) {
    for (Request request : requests) finish(request);
  }

  bool progress() {
    const bool worked = ucp_worker_progress(worker()) != 0;
    if (!worked && yields_) sched_yield();
    return worked;
  }

  void finish(Request request) {
    if (request == nullptr) return;
    ucs_status_t status = UCS_OK;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) progress();
    ucp_request_free(request);
    check(status);
  }

  static Request started(ucs_status_ptr_t outcome) {
    if (UCS_PTR_IS_ERR(outcome)) fail(UCS_PTR_STATUS(outcome));
    return outcome;
  }

  static void check(ucs_status_t status) {
    if (status != UCS_OK) fail(status);
  }

 private:
  /// UCX matches on the tag alone, so the bits above these hold the sender's rank.
  static constexpr unsigned kTagBits = 48;

  [[noreturn]] static void fail(ucs_status_t status);

  millpond::Owned<ucp_context_h, ucp_cleanup> context_;
  millpond::Owned<ucp_worker_h, ucp_worker_destroy> worker_;
  std::vector<ucp_ep_h> endpoints_;  // They go with the worker.
  uint64_t source_;
  bool yields_;
};

}  // namespace bench
