#include "transport/ofi/channel.hpp"

#include <rdma/fi_rma.h>

#include <algorithm>
#include <bit>

namespace mpnd::ofi {

OfiChannel::~OfiChannel() {
  using Operation = OfiDevice::Operation;
  if (std::ranges::count(device_.operations_[Operation::kTransfer], this, &Operation::channel) >
      0) {
    device_.stop_transfers(*this);
  }
  if (device_.mover_) device_.mover_->forget(token);
  device_.knocks_.forget(token);
  for (Operation& send : device_.operations_[Operation::kSend]) {
    if (send.channel != this) continue;
    send.channel = nullptr;
    send.entry = entry_;
  }
}

void OfiChannel::connect(const net::Card& peer, uint64_t peer_token, bool leads) {
  const auto own = std::bit_cast<Name>(device_.card_);
  auto name = std::bit_cast<Name>(peer);
  name.provider.back() = '\0';
  name.address.back() = {};
  if (name.protocol != own.protocol || name.format != own.format) {
    throw millpond::Error(
        MPND_ERR_UNAVAILABLE,
        fmt::format("its provider {:?} or its kind of address does not fit ours, {}; give both "
                    "the same MPND_PROVIDER and MPND_INTERFACE",
                    name.provider.data(), own.provider.data()));
  }
  entry_ = device_.domain_.entry_for(name.address);
  if (leads) device_.knocks_.lead(token, entry_->index(), peer_token);
}

/// Work that the provider rejects outright fails at the next poll, like any other.
bool OfiChannel::started(OfiDevice::Operation& operation, ssize_t result) noexcept {
  if (result == -FI_EAGAIN) return false;
  operation.channel = this;
  if (result != 0) device_.done_.push_back({&operation, 0, static_cast<int>(-result)});
  ++device_.counters_.doorbells;
  ++device_.counters_.signalled_posts;
  return true;
}

bool OfiChannel::send(const net::Work& packet) noexcept {
  if (device_.knocks_.holds_back(token)) return false;
  const LeakyCall leaky;
  auto& operation = device_.operations_[OfiDevice::Operation::kSend][packet.id];
  const std::array<iovec, 2> parts{
      {{packet.bytes.data(), packet.bytes.size()},
       {const_cast<std::byte*>(packet.tail.data()), packet.tail.size()}}};
  std::array<void*, 2> descriptors{OfiRegistration::descriptor_of(packet)};
  return started(operation, fi_sendv(device_.endpoint_.get(), parts.data(), descriptors.data(),
                                     packet.tail.empty() ? 1 : 2, entry_->index(), &operation));
}

bool OfiChannel::settle() noexcept {
  using Operation = OfiDevice::Operation;
  return std::ranges::count(device_.operations_[Operation::kSend], this, &Operation::channel) == 0;
}

bool OfiChannel::read(const net::Work& into, Place from) noexcept {
  return transfer(into, from, false);
}

bool OfiChannel::write(const net::Work& from, Place into) noexcept {
  return transfer(from, into, true);
}

bool OfiChannel::transfer(const net::Work& work, Place place, bool writes) noexcept {
  const LeakyCall leaky;
  auto& operation = device_.operations_[OfiDevice::Operation::kTransfer][work.id];
  const iovec local{work.bytes.data(), work.bytes.size()};
  void* descriptor = OfiRegistration::descriptor_of(work);
  const fi_rma_iov remote{place.address, work.bytes.size(), place.key - 1};
  fi_msg_rma message{&local, &descriptor, 1, FI_ADDR_NOTAVAIL, &remote, 1, &operation};
  fid_ep* mover = nullptr;
  try {
    message.addr = device_.mover().index_of(token, *entry_);
    mover = device_.mover().endpoint();
  } catch (const std::exception&) {
    return started(operation, -FI_EOTHER);
  }
  return started(operation, writes
                                ? fi_writemsg(mover, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                                : fi_readmsg(mover, &message, FI_COMPLETION));
}

}  // namespace mpnd::ofi
