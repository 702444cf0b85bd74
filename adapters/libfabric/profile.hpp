// What the provider advertises, and how that is cut to a caller's hints.
#pragma once

#include "adapters/libfabric/calls.hpp"

namespace mpnd::provider {

inline constexpr const char* kName = "millpond";

/// Untagged messages are matched as tagged ones with this bit, which programs therefore lack.
inline constexpr uint64_t kUntagged = uint64_t{1} << 63;

inline constexpr size_t kMostSegments = 16;

inline constexpr uint64_t kCompletionLevels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
inline constexpr uint64_t kTransmitFlags = FI_COMPLETION | FI_INJECT | kCompletionLevels;
inline constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MULTI_RECV;

/// Refuses with FI_ENODATA, and logs which, if one of these cannot be met.
void check_hints(const fi_info& hints);

int get_info(uint32_t version, const char* node, const char* service, uint64_t flags,
             const fi_info* hints, fi_info** info);

}  // namespace mpnd::provider
