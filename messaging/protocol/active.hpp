// Active messages, at their target.
#pragma once

#include "messaging/core/endpoint.hpp"

namespace mpnd {

/// The failure to answer with, if the handler cannot run.
mpnd_status run_handler(Endpoint& endpoint, Peer& peer, uint32_t id, uint64_t argument,
                        Bytes payload, bool may_reply) noexcept;

void arrive_call(Endpoint& endpoint, Peer& peer, Call call, Bytes payload) noexcept;
void arrive_active(Endpoint& endpoint, Peer& peer, const Parcel& parcel, Bytes payload) noexcept;
void arrive_active(Endpoint& endpoint, Peer& peer, const Offer& offer);

}  // namespace mpnd
