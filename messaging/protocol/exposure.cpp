#include "messaging/protocol/exposure.hpp"

#include "messaging/protocol/atomics.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/launch.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/transfer.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {
namespace {

constexpr uint64_t kAllRights = MPND_REMOTE_READ | MPND_REMOTE_WRITE;

std::span<std::byte> word_of(const Exposure& exposure) {
  return {reinterpret_cast<std::byte*>(exposure.open.get()), kCacheLine};
}

/// Made once for all peers. A place has no key if the network cannot reach it.
Grant remote_grant(Link& link, uint64_t key, Exposure& exposure) {
  if (exposure.remote) return *exposure.remote;
  struct Hold {
    std::shared_ptr<void> open;
    std::array<std::unique_ptr<Pin>, 2> pins;
  };
  const auto hold = std::make_shared<Hold>();
  hold->open = exposure.open;
  exposure.hold = hold;
  const std::span bytes = exposure.region->bytes();
  return exposure.remote.emplace(
      Grant{key, bytes.size(), exposure.rights, link.expose(bytes, exposure.rights, hold->pins[0]),
            link.expose(word_of(exposure), MPND_REMOTE_READ, hold->pins[1])});
}

/// Lets the peer map the region from now on, or reach it through the network, if it can.
void grant(Endpoint& endpoint, Peer& peer, uint64_t key, Exposure& exposure) {
  if (!exposure.open) {
    exposure.hold = exposure.open = {new (required_buffer(kCacheLine)) Atomic<uint32_t>(1),
                                     [region = exposure.region](void* word) { put_buffer(word); }};
  }
  Link& link = *peer.link;
  const Bytes bytes = exposure.region->bytes();
  const Grant granted = peer.local == nullptr
                            ? remote_grant(link, key, exposure)
                            : Grant{key, bytes.size(), exposure.rights, link.describe(bytes),
                                    link.describe(word_of(exposure))};
  if (granted.place.key == 0 || granted.open.key == 0) return;
  exposure.granted.insert(peer.id);
  answer(endpoint, peer, granted);
}

/// A checked access.
struct Admission {
  Admission(Endpoint& endpoint, Peer& peer, uint64_t key, uint64_t offset, uint64_t length,
            uint64_t rights) noexcept {
    const auto found = endpoint.exposures.find(key);
    if (found == endpoint.exposures.end() || (found->second.rights & rights) != rights) return;
    exposure = &found->second;
    status = within(offset, length, exposure->region->bytes().size()) ? MPND_OK : MPND_ERR_RANGE;
    if (status != MPND_OK) return;
    target = exposure->region->at(offset);
    const bool direct = peer.local != nullptr || length > peer.link->traits.eager_max;
    if (direct && exposure->region->owns_memory() && exposure->writes == nullptr &&
        exposure->reads == nullptr && !endpoint.closing && !exposure->granted.contains(peer.id)) {
      guarded([&] { grant(endpoint, peer, key, *exposure); });  // Messages serve without it.
    }
  }

  void count_write(const Endpoint& endpoint) const noexcept {
    if (exposure->writes != nullptr) count(endpoint, exposure->writes->done);
  }

  void count_read(const Endpoint& endpoint) const noexcept {
    if (exposure->reads != nullptr) count(endpoint, exposure->reads->done);
  }

  /// A request on the target, during which the region cannot be withdrawn.
  Request& begin_transfer(Endpoint& endpoint, const Peer& peer, mpnd_operation operation,
                          size_t length) const {
    Request& request = new_inner_request(endpoint, operation, peer.id, target, length);
    request.extras().exposure = exposure;
    ++exposure->uses;
    return request;
  }

  mpnd_status status = MPND_ERR_ACCESS;
  Exposure* exposure = nullptr;
  std::byte* target = nullptr;
};

}  // namespace

uint64_t expose(Endpoint& endpoint, RegionRef region, const mpnd_expose_attr& attr) {
  if ((attr.flags & ~(kAllRights | MPND_CHOSEN_KEY)) != 0) {
    raise(MPND_ERR_ARGUMENT, "the attributes have unknown flags: {:#x}", attr.flags);
  }
  const uint64_t key = (attr.flags & MPND_CHOSEN_KEY) != 0 ? attr.key : random_word();
  const uint64_t rights = (attr.flags & kAllRights) != 0 ? attr.flags & kAllRights : kAllRights;
  if (!endpoint.exposures
           .try_emplace(key, Exposure{std::move(region), rights, attr.writes, attr.reads})
           .second) {
    raise(MPND_ERR_BUSY, "the key {:#x} is in use on this endpoint; withdraw it first", key);
  }
  return key;
}

void withdraw(Endpoint& endpoint, uint64_t key) {
  const auto found = endpoint.exposures.find(key);
  if (found == endpoint.exposures.end()) {
    raise(MPND_ERR_ACCESS, "this endpoint exposes no region with the key {:#x}", key);
  }
  Exposure& exposure = found->second;
  if (exposure.uses > 0) {
    raise(MPND_ERR_BUSY, "a transfer is using the region; make progress and try again");
  }
  std::list<std::shared_ptr<void>> holds(exposure.granted.size(), exposure.hold);
  shut(exposure);
  for (const mpnd_peer id : exposure.granted) {
    Peer& peer = *endpoint.peers[id];
    peer.revoking.splice(peer.revoking.end(), holds, holds.begin());
    answer(endpoint, peer, Revoke{key});
  }
  endpoint.exposures.erase(found);
}

void on_frame(Endpoint&, Peer& peer, const Revoked&, Bytes) {
  if (peer.revoking.empty()) raise(MPND_ERR_PROTOCOL, "it gave up a region that it did not have");
  peer.revoking.pop_front();
}

void arrive_put(Endpoint& endpoint, Peer& peer, const Parcel& parcel, Bytes payload) noexcept {
  const Admission access(endpoint, peer, parcel.tag, parcel.data, payload.size(),
                         MPND_REMOTE_WRITE);
  if (access.status == MPND_OK) {
    copy_bytes(access.target, payload);
    access.count_write(endpoint);
  }
  answer(endpoint, peer, Done{parcel.handle, access.status});
}

void arrive_put(Endpoint& endpoint, Peer& peer, const Offer& offer) {
  const Admission access(endpoint, peer, offer.tag, offer.data, offer.length, MPND_REMOTE_WRITE);
  if (access.status != MPND_OK) return answer(endpoint, peer, Done{offer.handle, access.status});
  start_transfer(endpoint, peer, access.begin_transfer(endpoint, peer, MPND_OP_PUT, offer.length),
                 {offer.handle, offer.place});
}

void on_frame(Endpoint& endpoint, Peer& peer, const Get& get, Bytes) {
  const Admission access(endpoint, peer, get.key, get.offset, get.length, MPND_REMOTE_READ);
  if (access.status != MPND_OK) {
    answer(endpoint, peer, Done{get.handle, access.status});
  } else if (get.length <= kLongestFetched) {
    answer(endpoint, peer, Done{get.handle, MPND_OK}, {access.target, get.length});
    access.count_read(endpoint);
  } else {
    serve(endpoint, peer, get.handle, [&] {
      Request& request = access.begin_transfer(endpoint, peer, MPND_OP_GET, get.length);
      request.event.tag = get.handle;
      request.state = Request::State::kAwaiting;
      peer.awaiting.push_back(request);
      answer(endpoint, peer, offer_of(*peer.link, request));
    });
  }
  owe_credit(endpoint, peer, std::min(get.length, kLongestFetched));
}

void on_frame(Endpoint& endpoint, Peer& peer, const Update& frame, Bytes operands) {
  if (frame.op > MPND_MASKED_WRITE || frame.type > MPND_DOUBLE) {
    raise(MPND_ERR_PROTOCOL, "it asked for an atomic that does not exist");
  }
  std::array<std::byte, MPND_ATOMIC_MAX> old;
  mpnd_update update{.op = static_cast<mpnd_atomic_op>(frame.op),
                     .type = static_cast<mpnd_type>(frame.type),
                     .count = frame.count,
                     .operand = operands.data(),
                     .result = frame.fetch != 0 ? old.data() : nullptr};
  size_t size = 0;
  if (guarded([&] { size = checked_size(update); }) != MPND_OK ||
      operands.size() != size * (needs_operand(update.op) + needs_compare(update.op))) {
    raise(MPND_ERR_PROTOCOL, "its atomic is malformed");
  }
  update.compare = operands.data() + operands.size() / 2;
  const size_t fetched = frame.fetch != 0 ? size : 0;

  const Admission access(endpoint, peer, frame.key, frame.offset, size, rights_for(update));
  if (access.status != MPND_OK) {
    answer(endpoint, peer, Done{frame.handle, access.status});
  } else if (!apply_update(update, access.target)) {
    answer(endpoint, peer, Done{frame.handle, MPND_ERR_ALIGNMENT});
  } else {
    update.op == MPND_READ ? access.count_read(endpoint) : access.count_write(endpoint);
    answer(endpoint, peer, Done{frame.handle, MPND_OK}, {old.data(), fetched});
  }
  owe_credit(endpoint, peer, fetched);
}

}  // namespace mpnd
