// All that an endpoint keeps for a peer that it has talked to.
#pragma once

#include <millpond/active.h>

#include <bitset>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "messaging/core/pulls.hpp"
#include "messaging/core/request.hpp"
#include "messaging/core/statistics.hpp"
#include "transport/shm/link.hpp"

namespace mpnd {

/// A window is what a peer may send before its receiver has looked.
inline constexpr uint64_t kUsualWindow = 256 << 10;
inline constexpr uint64_t kWidestWindow = 2 << 20;
inline constexpr uint64_t kNarrowestWindow = 8 << 10;

/// A peer's region that lies in our address space.
struct Mapped {
  uint64_t key;
  std::span<std::byte> bytes;
  uint64_t rights;
  const Atomic<uint32_t>* open;
};

/// A peer's region that our link can read and write.
struct Reach {
  Grant grant;
  std::unique_ptr<std::byte, mpnd_status (*)(void*) noexcept> open;  ///< Its word, as last read.
  size_t uses = 0;
  bool revoked = false;
};

/// Its hook is in the endpoint's list of busy peers while `busy`.
struct Peer : Hook {
  explicit Peer(mpnd_peer number) : id(number) {}

  [[nodiscard]] bool lost() const noexcept { return status != MPND_OK; }

  /// `local`, while nothing waits that a frame written straight to it would overtake.
  shm::ShmLink* express = nullptr;
  uint64_t credit = kUsualWindow;
  uint64_t owed = 0;                   ///< Credit that the peer has spent and we have not returned.
  uint64_t window = kUsualWindow;      ///< Ours to the peer...
  uint64_t its_window = kUsualWindow;  ///< ...and its to us.
  mpnd_peer id;
  mpnd_status status = MPND_OK;
  Traffic traffic;
  Pressure pressure = Pressure::kNone;  ///< What the peer has told us...
  Pressure told = Pressure::kNone;      ///< ...and we it.
  size_t unexpected = 0;                ///< Messages of its that we hold.
  size_t batch_offset = 0;              ///< How much of the batch at hand has been delivered.

  /// A lost peer keeps its link only while we have `borrowed` its memory.
  std::unique_ptr<Link> link;
  shm::ShmLink* local = nullptr;
  std::string reason;  ///< Why it is lost.

  bool busy = false;
  bool blocked = false;  ///< The first of its backlog could not go when it was last tried.
  std::vector<std::byte> answers;  ///< Packed frames for which the link had no room...
  size_t answers_sent = 0;         ///< ...from here on.
  List<Request> backlog;
  List<Request> leaving;
  List<Request> awaiting;
  List<Request> streaming;
  List<Request> receiving;
  Pulls pulls;
  uint64_t tickets = 0;
  uint64_t quiet_since = 0;  ///< When `receiving` was first seen not to move. 0 if it has moved.

  size_t loaned_bytes = 0;
  size_t borrowed = 0;

  std::bitset<MPND_HANDLERS> handlers;  ///< Those that it is known to have.
  Request* long_active = nullptr;       ///< One that is under way, which nothing may overtake.

  size_t unflushed = 0;              ///< One-sided operations that have not completed...
  size_t in_flight = 0;              ///< ...and those of them that have left the backlog.
  mpnd_status unreported = MPND_OK;  ///< A failure that only a flush can tell of.
  bool accessed = false;             ///< It is in the endpoint's list for flushing all peers.
  Mapped recent{};                   ///< A copy of the entry of `mapped` last used.
  std::unordered_map<uint64_t, Mapped> mapped;
  std::unordered_map<uint64_t, Reach> reaches;
  std::list<uint64_t> revoked;  ///< Keys of its regions that we have yet to let go of.
  std::list<std::shared_ptr<void>> revoking;  ///< Our memory that it may not have let go of yet.

  uint64_t silence = 0;  ///< How long it has been since its last pong.
  bool pinged = false;
  unsigned probes = 0;  ///< Calls of mpnd_probe that are waiting for it.
};

}  // namespace mpnd
