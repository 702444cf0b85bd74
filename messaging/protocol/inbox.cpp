#include "messaging/protocol/inbox.hpp"

#include <millpond/error.hpp>

#include "messaging/protocol/access.hpp"
#include "messaging/protocol/active.hpp"
#include "messaging/protocol/exposure.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/transfer.hpp"

namespace mpnd {
namespace {

[[noreturn]] void raise_malformed() { raise(MPND_ERR_PROTOCOL, "it sent a malformed frame"); }

void arrive_tagged(Endpoint& endpoint, Peer& peer, const Arrival& arrival, Bytes payload) {
  arrive(endpoint, peer, endpoint.posted.find(peer.id, arrival.tag), arrival, payload.data());
}

void on_frame(Endpoint& endpoint, Peer& peer, const Parcel& parcel, Bytes payload) {
  if (parcel.operation == MPND_OP_ACTIVE) {
    arrive_active(endpoint, peer, parcel, payload);
  } else if (parcel.operation == MPND_OP_PUT) {
    arrive_put(endpoint, peer, parcel, payload);
  } else if (parcel.operation == MPND_OP_SEND && (parcel.flags & Envelope::kLoan) == 0) {
    const Origin origin{.handle = parcel.handle, .flags = parcel.flags};
    arrive_tagged(endpoint, peer, {parcel.tag, parcel.data, payload.size(), origin}, payload);
  } else {
    raise_malformed();
  }
  owe_credit(endpoint, peer, payload.size());
}

void on_frame(Endpoint& endpoint, Peer& peer, const Offer& offer, Bytes) {
  if (offer.handle == 0) raise_malformed();
  switch (offer.operation) {
    case MPND_OP_SEND: {
      const Origin origin{offer.handle, offer.place, offer.flags, true};
      arrive_tagged(endpoint, peer, {offer.tag, offer.data, offer.length, origin}, {});
      break;
    }
    case MPND_OP_ACTIVE:
      if (offer.length > MPND_ACTIVE_MAX) raise_malformed();
      serve(endpoint, peer, offer.handle, [&] { arrive_active(endpoint, peer, offer); });
      break;
    case MPND_OP_PUT:
      serve(endpoint, peer, offer.handle, [&] { arrive_put(endpoint, peer, offer); });
      break;
    case MPND_OP_GET:
      return arrive_gotten(endpoint, peer, offer);
    default:
      raise_malformed();
  }
  owe_credit(endpoint, peer, 0);
}

/// Reads the frame's header, once, as whichever of these it claims to be.
template <class Header, class... Others>
[[gnu::always_inline]] inline void dispatch(Endpoint& endpoint, Peer& peer, Frame frame) {
  if (Inbox::is<Header>(frame)) {
    const auto header = load<Header>(frame.bytes.data());
    light_fence();  // The compiler must not go back to memory that the peer can change.
    on_frame(endpoint, peer, header, frame.bytes.subspan(sizeof header));
  } else if constexpr (sizeof...(Others) > 0) {
    dispatch<Others...>(endpoint, peer, frame);
  } else {
    raise_malformed();
  }
}

/// The frames that are left in a batch.
struct Unpacker {
  [[gnu::always_inline]] bool peek(Frame& frame) noexcept {
    if (!within(offset, sizeof(Packed), batch.size())) return false;
    const auto [kind, size] = load<Packed>(&batch[offset]);
    light_fence();
    if (!within(offset + sizeof(Packed), size, batch.size())) return false;
    next = offset + Packed::space_for(size);
    frame = {static_cast<uint8_t>(kind), batch.subspan(offset + sizeof(Packed), size)};
    return true;
  }
  [[gnu::always_inline]] void advance() noexcept {
    offset = next;
    --left;
  }

  Bytes batch;
  size_t offset;
  size_t next = 0;
  int left = 0;  ///< Only its changes count.
};

void unpack(Endpoint& endpoint, Peer& peer, Bytes batch) {
  const Inbox inbox(endpoint);
  Unpacker frames{batch, peer.batch_offset};
  inbox.deliver_run(&peer, frames);
  for (Frame frame{}; frames.offset < batch.size(); frames.advance()) {
    if (!frames.peek(frame) || (!Inbox::is<Eager>(frame) && !Inbox::is<EagerData>(frame))) {
      raise_malformed();
    }
    peer.batch_offset = frames.offset;
    inbox.deliver(&peer, frame);
  }
  peer.batch_offset = 0;
}

}  // namespace

bool Inbox::deliver_other(Endpoint& endpoint, Peer& peer, uint8_t kind, Bytes bytes) {
  try {
    if (kind == kBatchFrame) {
      unpack(endpoint, peer, bytes);
    } else {
      dispatch<Parcel, Offer, Done, Accept, Piece, Wrote, Credit, Window, Get, Update, Grant,
               Revoke, Revoked, Ping, Pong>(endpoint, peer, {kind, bytes});
    }
    return true;
  } catch (const millpond::Error& error) {
    if (error.status() != MPND_ERR_PROTOCOL) throw;
    peer.link->abort(error.status(), error.what());
    return false;
  }
}

}  // namespace mpnd
