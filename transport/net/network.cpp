#include "transport/net/network.hpp"

#include <bit>

namespace mpnd::net {

Network::Network(const Door& door, std::unique_ptr<Device> device, const Address& address,
                 const Settings& settings, Counters& counters, LinkOwner& owner)
    : door_(door),
      device_(std::move(device)),
      counters_(counters),
      owner_(owner),
      address_(address),
      job_key_(job_key_of(settings.job_key)),
      timeout_(settings.network_timeout_ns),
      lends_memory_(traits().transfer_max != 0 && settings.peer_timeout_ns == 0),
      staging_(*device_, traits().sends),
      ring_({staging_.mapping.data(), staging_.mapping.size()}, staging_.layout),
      senders_(traits().sends),
      receives_(*device_),
      registrar_(
          std::in_place,
          [this](std::span<std::byte> memory) {
            return enrol(memory, Registration::kLocalWrite | Registration::kRemoteRead).release();
          },
          [](std::span<std::byte>, void* made) { delete static_cast<Registration*>(made); }) {
  listen();
  counters_.receive_memory = receives_.area.mapping.size();
  receives_.replenish();
}

Network::~Network() {
  // The device still has receives in our memory, which must outlive it.
  kept_.clear();
  registrar_.reset();
  staging_.registration.reset();
  receives_.area.registration.reset();
  device_.reset();
}

void Network::enlist(NetLink& link) {
  busy_.reserve(std::bit_ceil(by_token_.size() + 1));
  by_token_.emplace(link.token_, &link);
  try {
    by_name_[link.peer_.identity.name] = &link;
  } catch (...) {
    by_token_.erase(link.token_);
    throw;
  }
}

void Network::delist(NetLink& link) noexcept {
  for (const Lifeline& line : link.lines_) epoll_.unwatch(line.descriptor());
  for (Sender& sender : senders_) {
    if (sender.link == &link) sender.link = nullptr;
  }
  if (link.entry_) ring_.release(*link.entry_);
  std::erase(busy_, &link);
  by_token_.erase(link.token_);
  by_name_.erase(link.peer_.identity.name);
}

/// A peer that has stopped holds only its share.
std::optional<uint32_t> Network::claim_entry(const NetLink& link) noexcept {
  const auto try_claim = [&] {
    return link.sending_ < traits().send_share ? ring_.claim() : std::nullopt;
  };
  if (const std::optional entry = try_claim()) return entry;
  device_->poll(*this);
  return try_claim();
}

Network::Round::Round(Network& polled) noexcept : network(polled) {
  ++network.round_;
  bool deliverable = false;
  for (NetLink* link : network.busy_) {
    link->push();
    deliverable |= link->has_frame();
  }
  network.receives_.replenish();
  // Every few rounds regardless, or one peer's long packets would keep the others waiting.
  if (!deliverable || network.round_ % 16 == 0) network.device_->poll(network);
  network.delivering_ = true;
}

Network::Round::~Round() {
  network.delivering_ = false;
  std::erase_if(network.busy_, [](NetLink* link) {
    if (std::exchange(link->pressing_, false) || !link->transfers_.empty()) link->push();
    link->busy_ = link->entry_ || link->unrung_ || link->has_frame() || !link->transfers_.empty();
    return !link->busy_;
  });
  // Otherwise the next round does it, so as not to hold up the program's answer.
  if (network.receives_.is_short()) network.receives_.replenish();
}

void Network::received(uint32_t id, size_t size) noexcept {
  Arrived& packet = receives_.filled(id);
  PacketHeader header{};
  if (size > sizeof header && size <= traits().packet_max) {
    std::memcpy(&header, packet.bytes, sizeof header);
  }
  const auto found = by_token_.find(header.token);
  if (found == by_token_.end() || !found->second->channel_) return receives_.release(packet);
  packet.size = static_cast<uint32_t>(size);
  found->second->take_in(packet);
}

void Network::sent(uint32_t id) noexcept {
  const auto [link, frames] = std::exchange(senders_[id], {});
  ring_.release(id);
  if (link != nullptr) link->packet_sent(frames);
  stirred_ = true;
}

bool Network::service(uint64_t time) {
  service_due_ = false;
  device_->service(*this);
  device_->poll(*this);
  receives_.replenish();
  const bool lost = age_links(time);
  hear_sockets();
  return lost;
}

}  // namespace mpnd::net
