// What reads, writes and atomics share.
#pragma once

#include "adapters/libfabric/endpoint.hpp"

namespace mpnd::provider {

/// Each completes only once it has taken effect, which satisfies every level of completion.
inline constexpr uint64_t kAccessFlags = kTransmitFlags | FI_MORE;

/// The options of a call such as fi_inject_write: no queue hears of its success, but a counter
/// does.
inline mpnd_options inject_options(const Endpoint& endpoint) noexcept {
  mpnd_options options = endpoint.transmit.options(FI_INJECT, nullptr, endpoint.writes);
  options.flags |= MPND_ERRORS_ONLY;
  return options;
}

/// As Endpoint::started. Each access waits for an answer, and a program may start millions before
/// it looks for one, so now and then this does.
inline ssize_t accessed(Endpoint& endpoint, mpnd_status status) {
  constexpr unsigned kAccessesPerProgress = 64;
  // Threads that race here only shift the moment.
  const unsigned count = endpoint.accesses.load(std::memory_order_relaxed) + 1;
  endpoint.accesses.store(count, std::memory_order_relaxed);
  if (status >= 0 && count % kAccessesPerProgress == 0) mpnd_progress(endpoint.handle());
  return endpoint.started(status);
}

/// The one remote segment that rma_iov_limit allows.
template <class Message>
const auto& target_of(const Message& message) {
  if (message.rma_iov_count != 1) refuse(FI_EINVAL, "an access has one remote segment");
  return required(message.rma_iov);
}

}  // namespace mpnd::provider
