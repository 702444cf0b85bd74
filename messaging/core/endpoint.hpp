// An endpoint's state. The files of protocol/ and waiting/ each work on their own part of it.
#pragma once

#include <memory>
#include <memory_resource>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "messaging/core/peer.hpp"
#include "messaging/core/sharing.hpp"
#include "messaging/core/statistics.hpp"
#include "messaging/core/taken.hpp"
#include "messaging/matching/unexpected.hpp"
#include "runtime/base/handle_table.hpp"
#include "runtime/pool/owned_pool.hpp"
#include "runtime/region/region.hpp"
#include "transport/epoll.hpp"
#include "transport/net/network.hpp"
#include "transport/shm/shm_transport.hpp"

namespace mpnd {

/// A tagged message as it arrives.
struct Arrival {
  uint64_t tag;
  uint64_t data;
  uint64_t length;
  Origin origin;
};

/// One that no receive has matched yet.
struct Message : Unexpected {
  static constexpr size_t kSmall = 64;

  [[nodiscard]] const std::byte* payload() const noexcept {
    return buffer != nullptr ? buffer : small.data();
  }

  bool claimed;
  uint64_t handle;
  Arrival arrival;
  std::byte* buffer;  ///< A message buffer, for a payload that is here and is not small.
  std::array<std::byte, kSmall> small;
};

/// A region that peers may reach.
struct Exposure {
  RegionRef region;
  uint64_t rights;
  mpnd_counter* writes;
  mpnd_counter* reads;
  size_t uses = 0;  ///< Transfers under way.
  std::unordered_set<mpnd_peer> granted;
  /// The word that peers that have mapped the region look at. It also keeps the region alive.
  std::shared_ptr<Atomic<uint32_t>> open;
  std::optional<Grant> remote;  ///< For peers on a network, once one has made an access.
  std::shared_ptr<void> hold;   ///< `open`, and what keeps it and the region in their reach.
};

inline Region* Request::region() const noexcept {
  const Exposure* exposure = has(kExtras) ? stored_extras.exposure : nullptr;
  // No device could register the region of the whole address space.
  const bool bounded = exposure != nullptr && exposure->region->bytes().data() != nullptr;
  return bounded ? exposure->region.get() : nullptr;
}

struct Handler {
  mpnd_handler function = nullptr;
  void* context = nullptr;
};

/// Who else wants this thread's CPU, which decides how it should wait.
struct Company {
  /// Whether other waiters do: then give way at once.
  [[nodiscard]] bool crowded() const noexcept { return crowded_yields > 0; }

  unsigned crowded_yields = 0;  ///< How many more may find nobody before the crowd counts as gone.
  bool last_yield_was_long = false;
  uint64_t busy_until = 0;  ///< A thread that keeps the CPU does: sleep, for a waker has priority.
};

struct Endpoint final : LinkOwner {
  Endpoint(const Settings& endpoint_settings, bool shared, bool local);
  Endpoint(const Endpoint&) = delete;
  ~Endpoint();

  void adopt(const Address& peer_address, std::unique_ptr<Link> link) override;
  void lose(Link& link, mpnd_status status, const std::string& reason) override;
  void moved(Link& link, uint64_t request, bool succeeded) noexcept override;

  std::unique_ptr<Sharing> sharing;  ///< Null if one thread at a time uses the endpoint.
  OwnedPool<Request> requests;
  PostedQueue posted;
  Statistics statistics;   ///< Without what its peers count.
  List<Peer> busy;         ///< Those with something to send, or a transfer to watch.
  List<Request> ready;     ///< Done, but for their callbacks.
  unsigned callbacks = 0;  ///< How many of the program's functions are running.
  unsigned direct_receives = 0;
  unsigned rounds_to_tick = 1;
  uint64_t work = 0;       ///< All that progress has ever found.
  uint64_t last_tick = 0;  ///< By the coarse clock.
  uint64_t last_silence_check = 0;
  bool closing = false;
  bool closes_silently = false;

  const Settings settings;
  Address address = Address::fresh();
  mpnd_endpoint handle = nullptr;
  std::string why_no_network;
  bool warned_no_network = false;
  std::optional<net::Door> door;          ///< Empty if there is to be no network.
  std::unique_ptr<net::Network> network;  ///< It may be null until a peer needs it.
  shm::ShmTransport shm;  ///< Even when it is not named, it carries what is sent to ourselves.

  std::vector<std::unique_ptr<Peer>> peers;         ///< By number. Null until first used.
  std::vector<Address> addresses;                   ///< By number.
  std::unordered_map<uint64_t, mpnd_peer> numbers;  ///< By name.
  std::set<mpnd_peer> vacant;                       ///< The numbers of those that were removed.
  std::vector<Peer*> used;                          ///< All that are not null.
  std::vector<Peer*> throttled;                     ///< Told of pressure.
  std::vector<Peer*> accessed;                      ///< May have one-sided operations to flush.
  size_t lost_peers = 0;                            ///< Among the used.

  OwnedPool<Message> messages;
  UnexpectedQueue unexpected;
  uint64_t windows = 0;  ///< The sum of those that live peers have to us.
  bool warned_full = false;
  std::pmr::unsynchronized_pool_resource heap;
  TakenBuffers taken;

  std::array<Handler, MPND_HANDLERS> handlers;
  const mpnd_active* may_reply = nullptr;
  std::unordered_map<uint64_t, Exposure> exposures;  ///< By key.

  Company company;
  Descriptor kick;               ///< Wakes the thread that sleeps for a shared endpoint.
  std::optional<Epoll> outside;  ///< What the program polls. Made on demand, with...
  Descriptor alarm;              ///< ...the timer that ends its naps.
  bool armed_outside = false;
};

using EndpointTable = HandleTable<Endpoint, mpnd_endpoint>;
inline constexpr Beacon::Kind kEndpointsBeacon{
    {"millpond endpoints"}, Beacon::shape_of<Endpoint, Peer, Request, Message>()};

inline Statistics statistics_of(const Endpoint& endpoint) noexcept {
  Statistics all = endpoint.statistics;
  for (const Peer* peer : endpoint.used) all.add(peer->traffic);
  return all;
}

}  // namespace mpnd
