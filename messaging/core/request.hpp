// An operation under way. It is in at most one list, which its state names.
#pragma once

#include <millpond/request.h>
#include <sys/uio.h>

#include <memory_resource>
#include <vector>

#include "messaging/core/bytes.hpp"
#include "messaging/core/frames.hpp"
#include "messaging/matching/posted.hpp"

namespace mpnd {

class EventQueue;
struct Exposure;

/// Memory in several parts. Visits that move forward through it cost only their own length.
struct Scatter {
  std::pmr::vector<iovec> segments;
  size_t index = 0;  ///< The segment last visited...
  size_t start = 0;  ///< ...and its offset.
};

/// The operation of a request that only holds back those behind it.
inline constexpr mpnd_operation kFence = MPND_OP_USER;

/// What a receiver keeps of an offer, or of another message that it must answer.
struct Origin {
  uint64_t handle;
  Place place;
  uint16_t flags;  ///< The envelope's.
  bool offered;
};

/// Nothing in it is initialised until it is needed: a receive fills in only two cache lines.
struct alignas(64) Request : Posted {
  enum class State : uint8_t {
    kNew,
    kPosted,
    kQueued,     ///< In its peer's backlog.
    kLeaving,    ///< In a frame that its link has yet to send.
    kAwaiting,   ///< Sent, and not answered yet.
    kStreaming,  ///< Sending pieces.
    kReceiving,  ///< Waiting for pieces, or for the sender to write.
    kChecking,   ///< Its link reads whether a region is still exposed.
    kMoving,     ///< Its link reads or writes its memory.
    kGathering,  ///< Waiting for its children.
    kDone,
  };

  enum Trait : uint16_t {
    kHeard = 1,     ///< `listeners` is valid.
    kDetached = 2,  ///< Nobody will collect it.
    kExtras = 4,    ///< extras() has been called.
    kTake = 8,      ///< The receive has no buffer of its own.
    kMulti = 16,    ///< The receive takes many messages.
    kScattered = 32,
    kOneSided = 64,   ///< Counted in its peer's `unflushed`...
    kLaunched = 128,  ///< ...and `in_flight`.
    kOffered = 256,   ///< Its peer may ask for its memory.
    kLoan = 512,
    kReaching = 1024,  ///< See reach.hpp.
  };

  struct Listeners {
    EventQueue* queue;  ///< It has reserved room there.
    mpnd_counter* counter;
    mpnd_callback callback;
  };

  struct Extras {
    std::byte* owned;    ///< A message buffer, put back on completion.
    size_t owned_size;   ///< Set for a loan, and for an atomic, whose frame it holds.
    Scatter* scatter;    ///< Replaces the event's buffer.
    Exposure* exposure;  ///< Is in use until completion.
    Pin* pin;            ///< Is deleted on completion.
    Request* parent;
    size_t children;
    size_t least_free;  ///< Of a multi-receive.
    Origin origin;      ///< The other end of a transfer...
    size_t offset;      ///< ...and the range that is still to move.
    size_t end;
    uint64_t ticket;
    uint32_t handler;
  };

  [[nodiscard]] bool has(unsigned any_of) const noexcept { return (traits & any_of) != 0; }

  Extras& extras() noexcept {
    if (!has(kExtras)) {
      stored_extras = {};
      traits |= kExtras;
    }
    return stored_extras;
  }

  /// Only the one that it has at a target, for a put or a get.
  [[nodiscard]] Region* region() const noexcept;

  /// Calls `visit(part, its offset)` for each contiguous part of a range of the memory.
  template <class Visit>
  void for_each_part(size_t offset, size_t length, Visit&& visit) {
    if (!has(kScattered)) {
      return visit(std::span(static_cast<std::byte*>(event.buffer) + offset, length), offset);
    }
    Scatter& scatter = *stored_extras.scatter;
    if (offset < scatter.start) scatter.index = scatter.start = 0;
    for (const size_t end = offset + length; offset < end;) {
      const iovec& segment = scatter.segments[scatter.index];
      const size_t skip = offset - scatter.start;
      if (skip >= segment.iov_len) {
        scatter.start += segment.iov_len;
        ++scatter.index;
        continue;
      }
      const size_t size = std::min(segment.iov_len - skip, end - offset);
      visit(std::span(static_cast<std::byte*>(segment.iov_base) + skip, size), offset);
      offset += size;
    }
  }

  void read(size_t offset, std::span<std::byte> into) noexcept {
    for_each_part(offset, into.size(), [&](std::span<std::byte> part, size_t at) {
      copy_bytes(into.data() + (at - offset), part);
    });
  }

  void write(size_t offset, Bytes from) noexcept {
    for_each_part(offset, from.size(), [&](std::span<std::byte> part, size_t at) {
      copy_bytes(part.data(), from.subspan(at - offset, part.size()));
    });
  }

  State state;
  uint16_t traits;
  uint8_t flags;  ///< The options'.
  uint64_t handle;
  mpnd_event event;
  Listeners listeners;
  Extras stored_extras;
};

}  // namespace mpnd
