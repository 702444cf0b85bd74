// One-sided operations, at their target.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// Returns the key.
uint64_t expose(Endpoint& endpoint, RegionRef region, const mpnd_expose_attr& attr);
void withdraw(Endpoint& endpoint, uint64_t key);

/// Stops peers that have mapped the region from using it.
inline void shut(const Exposure& exposure) noexcept {
  if (exposure.open) exposure.open->store(0, std::memory_order_seq_cst);
}

void arrive_put(Endpoint& endpoint, Peer& peer, const Parcel& parcel, Bytes payload) noexcept;
void arrive_put(Endpoint& endpoint, Peer& peer, const Offer& offer);

void on_frame(Endpoint& endpoint, Peer& peer, const Get& get, Bytes);
void on_frame(Endpoint& endpoint, Peer& peer, const Update& frame, Bytes operands);
void on_frame(Endpoint& endpoint, Peer& peer, const Revoked& revoked, Bytes);

}  // namespace mpnd
