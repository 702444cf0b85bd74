// What endpoints say to each other. A frame is one of these headers, then any payload.
//
// Ordered frames start operations. They keep the order of the calls, and cost credit. The others
// answer them, cost nothing, and overtake whatever waits, so an answer is never held up by a flood.
// A `handle` names a request of the end that made it, which checks it when it comes back.
#pragma once

#include <millpond/rma.h>

#include <cstdint>

#include "transport/transport.hpp"

namespace mpnd {

enum FrameKind : uint8_t {
  kEagerFrame,
  kEagerDataFrame,
  kCallFrame,
  kParcelFrame,
  kOfferFrame,
  kGetFrame,
  kAtomicFrame,
  kBatchFrame,
  kAcceptFrame,
  kPieceFrame,
  kWroteFrame,
  kDoneFrame,
  kCreditFrame,
  kWindowFrame,
  kGrantFrame,
  kRevokeFrame,
  kRevokedFrame,
  kPingFrame,
  kPongFrame,
};

/// A tagged message that needs no answer.
struct Eager {
  static constexpr FrameKind kKind = kEagerFrame;
  uint64_t tag;
};

struct EagerData {
  static constexpr FrameKind kKind = kEagerDataFrame;
  uint64_t tag;
  uint64_t data;
};

/// Returns `use(header)`, with the shortest header that holds the tag and any data.
template <class Use>
[[gnu::always_inline]] inline auto with_eager_header(uint64_t tag, const uint64_t* data, Use use) {
  return data != nullptr ? use(EagerData{tag, *data}) : use(Eager{tag});
}

/// Null if the send carries none.
inline const uint64_t* data_of(const mpnd_event& send) noexcept {
  return send.flags != 0 ? &send.data : nullptr;
}

/// An active message that needs no answer, or a reply, which costs no credit.
struct Call {
  static constexpr FrameKind kKind = kCallFrame;
  uint64_t argument;
  uint32_t handler;
  uint32_t is_reply;
};

struct Envelope {
  enum Flag : uint8_t {
    kHasData = 1,
    kSynchronous = 2,  ///< Answer when a receive matches it, not when it arrives.
    kLoan = 4,         ///< The receiver may keep the memory until it answers.
  };

  uint64_t handle;  ///< 0 if no answer is wanted.
  uint64_t tag;     ///< Or an active message's argument, a put's key, or the handle of a get.
  uint64_t data;    ///< Or a put's offset.
  uint32_t handler;
  uint16_t operation;  ///< MPND_OP_SEND, ACTIVE or PUT; or GET for the bytes that one asked for.
  uint16_t flags;
};

/// Any other message that travels with its payload.
struct Parcel : Envelope {
  static constexpr FrameKind kKind = kParcelFrame;
};

/// A message whose payload stays with its sender until the receiver has a place for it.
struct Offer : Envelope {
  static constexpr FrameKind kKind = kOfferFrame;
  uint64_t length;
  Place place;
};

struct Get {
  static constexpr FrameKind kKind = kGetFrame;
  uint64_t handle;
  uint64_t key;
  uint64_t offset;
  uint64_t length;
};

/// The operands follow, then what they are compared with.
struct Update {
  static constexpr FrameKind kKind = kAtomicFrame;
  uint64_t handle;
  uint64_t key;
  uint64_t offset;
  uint32_t count;
  uint16_t fetch;
  uint8_t op;
  uint8_t type;
};
static_assert(sizeof(Update) + 2 * MPND_ATOMIC_MAX <= kFrameAlways);

/// Precedes each frame in a batch.
struct Packed {
  static constexpr size_t space_for(size_t frame_size) { return 8 + (frame_size + 7) / 8 * 8; }

  uint32_t kind;
  uint32_t size;
};

/// Asks the maker of an offer for a range of it.
struct Accept {
  static constexpr FrameKind kKind = kAcceptFrame;
  uint64_t handle;
  uint64_t receiver;
  uint64_t begin;
  uint64_t end;
  Place place;  ///< Of the receive's whole buffer, if the sender is to write straight into it...
  uint64_t ticket;  ///< ...provided that it wins this.
};

struct Piece {
  static constexpr FrameKind kKind = kPieceFrame;
  uint64_t receiver;
  uint64_t offset;
};

/// The range that was accepted is in place.
struct Wrote {
  static constexpr FrameKind kKind = kWroteFrame;
  uint64_t receiver;
};

/// A longer get is answered with an offer.
inline constexpr size_t kLongestFetched = 4096;

/// Ends an operation. What a small get or an atomic fetched follows. MPND_PENDING says that a
/// synchronous loan has been taken, and is still out.
struct Done {
  static constexpr FrameKind kKind = kDoneFrame;
  uint64_t handle;
  int64_t status;
};

/// How short of memory for unexpected messages a receiver is.
enum class Pressure : uint64_t {
  kNone,
  kHeadersOnly,  ///< A send that has a request keeps its payload.
  kFull,         ///< No more credit for now.
};

struct Credit {
  static constexpr FrameKind kKind = kCreditFrame;
  uint64_t amount;
  uint64_t window;  ///< From now on. The amount includes the change.
  Pressure pressure;
};

/// The first frame of a sender that starts with less than the usual window.
struct Window {
  static constexpr FrameKind kKind = kWindowFrame;
  uint64_t size;
};

/// Lets a peer map a region, and use it for as long as the word at `open` is not 0.
struct Grant {
  static constexpr FrameKind kKind = kGrantFrame;
  uint64_t key;
  uint64_t length;
  uint64_t rights;
  Place place;
  Place open;
};

template <FrameKind Kind>
struct Signal {
  static constexpr FrameKind kKind = Kind;
  uint64_t key;
};
using Revoke = Signal<kRevokeFrame>;
using Revoked = Signal<kRevokedFrame>;
using Ping = Signal<kPingFrame>;
using Pong = Signal<kPongFrame>;

}  // namespace mpnd
