// The start and the end of an endpoint's work.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

void start_progress_thread(Endpoint& endpoint);
/// The caller does not hold the endpoint's lock.
void stop_progress_thread(Endpoint& endpoint) noexcept;

/// Ends the receives, delivers what was sent, and fails what is left when the time is up.
mpnd_status wind_down(Endpoint& endpoint) noexcept;

}  // namespace mpnd
