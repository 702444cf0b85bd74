// One round of all that an endpoint has to do.
#pragma once

#include "messaging/protocol/inbox.hpp"

namespace mpnd {

/// The slow part, which makes system calls, if a few milliseconds have passed since it last ran.
int tick(Endpoint& endpoint);

/// Has the next round run the slow part.
inline void want_tick(Endpoint& endpoint) noexcept {
  endpoint.last_tick = 0;
  endpoint.rounds_to_tick = 1;
}

int poll_network(Endpoint& endpoint, bool spinning);

[[gnu::always_inline]] inline bool has_chores(const Endpoint& endpoint) noexcept {
  return endpoint.taken.any_returned() || !endpoint.throttled.empty() || !endpoint.busy.empty() ||
         !endpoint.ready.empty();
}
int do_chores(Endpoint& endpoint) noexcept;

/// The rest of a round in which a frame could not be delivered, which may go on for long.
[[gnu::cold]] void carry_on(Endpoint& endpoint) noexcept;

/// Returns how much work it found. Not for use inside a callback. Unless another round follows at
/// once (`spinning`), one that finds nothing looks at the clock, for the next may be long in
/// coming.
[[gnu::always_inline]] inline int progress(Endpoint& endpoint, bool spinning = false) {
  int work = 0;
  try {
    work = endpoint.shm.poll(Inbox(endpoint));
    if (endpoint.network) work += poll_network(endpoint, spinning);
  } catch (...) {
    carry_on(endpoint);
    throw;
  }
  if (--endpoint.rounds_to_tick == 0 || (work == 0 && !spinning)) work += tick(endpoint);
  if (has_chores(endpoint)) work += do_chores(endpoint);
  endpoint.work += static_cast<uint64_t>(work);
  return work;
}

/// Stops waiting for senders to do what we can do ourselves.
int rescue_all(Endpoint& endpoint) noexcept;

}  // namespace mpnd
