// One round of all that an endpoint has to do.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Returns how much work it found. Not for use inside a callback.
int progress(Endpoint& endpoint);

/// Stops waiting for senders to do what we can do ourselves.
int rescue_all(Endpoint& endpoint) noexcept;

}  // namespace mpnd
