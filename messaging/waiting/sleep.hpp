// Sleeping until there may be work: in one of our waits, or on the descriptor in the program's.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Sleeps for at most `longest` nanoseconds, with a shared endpoint's lock released, unless it
/// finds work. The first sleep of a lull is not `thorough`, and so is a nap.
void sleep(Endpoint& endpoint, uint64_t longest, bool thorough);

/// Wakes the thread that sleeps for a shared endpoint, since what it waits for may change.
void kick(Endpoint& endpoint) noexcept;

int outside_descriptor(Endpoint& endpoint);
/// False if it found work instead.
bool arm_outside(Endpoint& endpoint);
/// For the progress thread: while the descriptor is armed, sleeps until it is readable or the
/// program calls. Polling would disarm it, and so wake the program for nothing.
void sleep_with_outside(Endpoint& endpoint) noexcept;
void disarm_outside(Endpoint& endpoint) noexcept;

}  // namespace mpnd
