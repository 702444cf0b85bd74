// What the provider advertises, and how that is cut to a caller's hints.
#pragma once

#include <cstring>

#include "adapters/libfabric/calls.hpp"

namespace mpnd::provider {

inline constexpr const char* kName = "millpond";

/// Untagged messages are matched as tagged ones with this bit, which programs therefore lack.
inline constexpr uint64_t kUntagged = uint64_t{1} << 63;

/// An endpoint chooses its address when it opens, so the src_addr of fi_getinfo is a wildcard. As
/// with 0.0.0.0, what is sent there comes back to the sender.
inline constexpr mpnd_address kAnyAddress{"millpond://any"};

inline bool is_any_address(const void* address) noexcept {
  return std::memcmp(address, &kAnyAddress, sizeof kAnyAddress) == 0;
}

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
