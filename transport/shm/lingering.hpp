// Memory that a peer still has mapped when its link ends, such as a buffer on loan. It must not be
// reused until that peer lets go, which may be long after our endpoint has closed.
#pragma once

#include <memory>
#include <vector>

#include "transport/shm/socket.hpp"

namespace mpnd::shm {

/// Keeps `memory` until the other end of one of the sockets says goodbye or closes.
void linger(std::vector<Socket> sockets, std::vector<std::shared_ptr<void>> memory) noexcept;

/// Frees what peers have let go of. Called whenever an endpoint or a link comes or goes.
void reap_lingering() noexcept;

}  // namespace mpnd::shm
