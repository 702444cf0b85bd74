// Endpoints: an endpoint of ours, with the queues, counters and addresses that are bound to it.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <span>
#include <unordered_map>

#include "adapters/libfabric/address_vector.hpp"
#include "adapters/libfabric/completion_queue.hpp"
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/profile.hpp"

namespace mpnd::provider {

/// An endpoint's transmit or receive side.
struct Side {
  /// The options of an operation with these FI_* flags.
  [[nodiscard]] mpnd_options options(uint64_t flags, void* context,
                                     const Use<Counter>& counter = {}) const noexcept {
    const bool quiet = selective && (flags & FI_COMPLETION) == 0;
    return {.size = sizeof(mpnd_options),
            .flags = (quiet ? uint64_t{MPND_ERRORS_ONLY} : 0) |
                     ((flags & FI_INJECT) != 0 ? uint64_t{MPND_COPY} : 0),
            .context = context,
            .queue = queue,
            .counter = counts_of(counter)};
  }

  uint64_t default_flags;  ///< For the calls that take none.
  bool selective = false;
  mpnd_queue queue = nullptr;  ///< That of `completions`.
  Use<CompletionQueue> completions;
};

struct Endpoint final : Object<fid_ep> {
  Endpoint(Domain& owner, const fi_info& info, void* context);
  ~Endpoint();

  void bind(struct fid& other, uint64_t flags);
  void enable();

  [[nodiscard]] mpnd_endpoint handle() const noexcept { return handle_.get(); }

  /// Every operation but a receive from anyone starts here, which refuses it unless enabled.
  [[gnu::always_inline]] mpnd_peer peer(fi_addr_t address) {
    if (!threaded_ && address < peers_.size() && peers_[address] != kUnmet) [[likely]] {
      return peers_[address];
    }
    return meet(address);
  }

  [[gnu::always_inline]] mpnd_peer source(fi_addr_t address) {
    if (directed_ && address != FI_ADDR_UNSPEC) return peer(address);
    check_enabled();
    return MPND_ANY_PEER;
  }

  /// Where a send that finishes in its call puts its completion, if that is all there is to do.
  mpnd_event* vacancy_for_send(uint64_t flags) const noexcept {
    const bool plain = !threaded_ && !sends && transmit.completions &&
                       (flags & (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_MORE)) == 0 &&
                       (!transmit.selective || (flags & FI_COMPLETION) != 0);
    return plain ? transmit.completions->vacancy() : nullptr;
  }

  /// Also frees the peer, if it is lost. Needs the domain's mutex.
  void forget_peer(fi_addr_t address, const mpnd_address& bytes) noexcept;

  /// What libfabric's call returns for an operation that the library was asked to start.
  [[gnu::always_inline]] ssize_t started(mpnd_status status) {
    return status >= 0 && !threaded_ ? 0 : started_otherwise(status);
  }

  /// Wakes the threads that may wait for what has just finished in a call.
  void wake_waiters() noexcept;

  const Use<Domain> domain;
  Side transmit;
  Side receive;
  Use<Counter> sends, receives, reads, writes, remote_reads, remote_writes;
  Use<AddressVector> addresses;
  size_t least_free = 64;                          ///< FI_OPT_MIN_MULTI_RECV.
  std::unordered_map<void*, mpnd_message> claims;  ///< By the context of their peek.
  std::atomic<unsigned> accesses{0};               ///< One-sided operations started.

 private:
  static constexpr mpnd_peer kUnmet = MPND_ANY_PEER;

  void check_enabled() const {
    if (!enabled_) refuse(FI_EOPBADSTATE, "the endpoint is not enabled");
  }
  [[gnu::noinline]] mpnd_peer meet(fi_addr_t address);
  [[gnu::noinline]] ssize_t started_otherwise(mpnd_status status);
  void bind_queue(CompletionQueue& queue, uint64_t flags);
  void bind_counter(Counter& counter, uint64_t flags);
  template <class Visit>
  void for_each_waitable(Visit&& visit);

  const bool threaded_;
  const bool directed_;
  bool enabled_ = false;
  std::vector<mpnd_peer> peers_;  ///< By fi_addr_t.
  std::unique_ptr<mpnd_endpoint_opaque, decltype(&mpnd_endpoint_close)> handle_{
      nullptr, mpnd_endpoint_close};
};

/// Reports, as the library would, an operation that it has no part in.
mpnd_status report(const mpnd_options& options, mpnd_event event) noexcept;

/// Copies as much as `size` allows, and sets it to the whole size. Returns whether all fitted.
bool copy_address(const mpnd_address& address, void* buffer, size_t& size);

/// The segments of a call, checked against the limit that we advertise.
template <class Segment>
std::span<const Segment> segments_of(const Segment* segments, size_t count) {
  if (count > kMostSegments) refuse(FI_EINVAL, "there are more segments than iov_limit");
  return {count > 0 ? &required(segments) : segments, count};
}

// The data operations, a file for each kind.
extern fi_ops_msg untagged_ops;
extern fi_ops_tagged tagged_ops;
extern fi_ops_rma rma_ops;
extern fi_ops_atomic atomic_ops;

/// Lets peers tell the endpoint of writes with immediate data.
void listen_for_writes(Endpoint& endpoint);

int query_atomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 uint64_t flags);

}  // namespace mpnd::provider
