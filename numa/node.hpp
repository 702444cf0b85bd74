#pragma once

#include <cstdint>

namespace mpnd::numa {

/// A NUMA node, by the kernel's number for it.
enum class Node : uint32_t {};

}  // namespace mpnd::numa
