#pragma once

#include "runtime/pool/chunks.hpp"

namespace mpnd {

/// Removes each chunk whose objects are all in `home`'s depot, and returns the bytes given back.
size_t trim_depot(const Storage& storage, Chunks& chunks, Depots& depots, Home home);

}  // namespace mpnd
