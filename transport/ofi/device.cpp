#include "transport/ofi/device.hpp"

#include <rdma/fi_cm.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/base/system.hpp"
#include "transport/ofi/channel.hpp"

namespace mpnd::ofi {
namespace {

constexpr uint32_t kSends = 64;
constexpr uint32_t kReceives = 64;
constexpr size_t kMostOperations = kSends + kReceives + net::kMostTransfers;

/// Short enough that a slow network still shows progress between two probes.
constexpr size_t kLongestPiece = 1 << 20;

size_t longest_piece(const fi_info& info) {
  const fi_device_attr* device = info.nic != nullptr ? info.nic->device_attr : nullptr;
  const bool soft_roce = device != nullptr && device->vendor_id != nullptr &&
                         std::strtoul(device->vendor_id, nullptr, 0) == net::kSoftRoceVendor;
  return soft_roce ? net::kSoftRocePiece : kLongestPiece;
}

bool has_mode(const fi_info& info, int mode) { return (info.domain_attr->mr_mode & mode) != 0; }

bool uses_sockets(const fi_info& info) {
  return is_net_provider(info) || std::string_view(info.fabric_attr->prov_name).starts_with("tcp");
}

net::Device::Traits traits_of(const fi_info& info) {
  const std::string_view provider = info.fabric_attr->prov_name;
  const bool sockets = uses_sockets(info);
  const bool registers_local = has_mode(info, FI_MR_LOCAL);
  // A registration that belongs to one endpoint cannot serve the second.
  const bool transfers = !registers_local || !has_mode(info, FI_MR_ENDPOINT);
  const size_t longest = info.ep_attr->max_msg_size;
  const size_t prefix = (info.mode & FI_MSG_PREFIX) != 0 ? info.ep_attr->msg_prefix_size : 0;
  // On sockets a system call costs as much as copying tens of kilobytes. Elsewhere packets stay
  // under the size at which providers start a rendezvous of their own.
  const size_t packet_max = (sockets ? 64 << 10 : 8 << 10) + 64;
  // A socket holds what finds no receive, so a few, which stay in the cache, are enough.
  const size_t receives = sockets ? 16 : kReceives;
  if (longest < prefix + packet_max) check(-FI_EMSGSIZE, "the provider's longest message");
  return {.prefix = prefix,
          .packet_max = packet_max,
          .sends = kSends,
          .send_share = sockets ? 2U : kSends / 4,
          .receives = static_cast<uint32_t>(std::min<size_t>(receives, info.rx_attr->size)),
          .transfer_max = transfers ? std::min(longest, longest_piece(info)) : 0,
          .register_from = sockets ? 0U : 256U << 10,
          .registers_local = registers_local,
          .gathers = sockets && !registers_local && info.tx_attr->iov_limit > 1,
          .autonomous = provider.starts_with("verbs") || provider == "cxi"};
}

/// A key is all that keeps a stranger from the memory.
uint64_t random_key(size_t bytes) {
  return bytes < sizeof(uint64_t) ? random_word() % (uint64_t{1} << 8 * bytes) : random_word();
}

}  // namespace

OfiDevice::OfiDevice(const fi_info& info, net::Counters& counters)
    : info_(opened<fi_info>(
          "fi_dupinfo", [&](auto** made) { return (*made = fi_dupinfo(&info)) ? 0 : -FI_ENOMEM; })),
      counters_(counters),
      fabric_(opened<fid_fabric>(
          "fi_fabric", [&](auto** made) { return fi_fabric(info_->fabric_attr, made, nullptr); })),
      domain_(*info_, *fabric_, kMostOperations, Waiting::kIfPossible) {
  traits = traits_of(info);
  for (const auto& [kind, count] :
       {std::pair(Operation::kSend, kSends), std::pair(Operation::kReceive, kReceives),
        std::pair(Operation::kTransfer, net::kMostTransfers)}) {
    for (uint32_t id = 0; id < count; ++id) operations_[kind].push_back({.kind = kind, .id = id});
  }
  done_.reserve(kMostOperations);
  // Providers size each connection's queues by these.
  info_->rx_attr->size = traits.receives;
  info_->tx_attr->size = std::min<size_t>(info_->tx_attr->size, kSends + net::kMostTransfers);
  endpoint_ = domain_.open_receiving_endpoint(*info_);

  Name name{.format = info.addr_format, .protocol = info.ep_attr->protocol};
  std::string_view(info.fabric_attr->prov_name)
      .copy(name.provider.data(), name.provider.size() - 1);
  size_t size = name.address.size() - 1;
  check(fi_getname(&endpoint_->fid, name.address.data(), &size), "fi_getname");
  card_ = std::bit_cast<net::Card>(name);
}

Mover& OfiDevice::mover() {
  moving_ = true;
  return mover_ ? *mover_ : mover_.emplace(*info_, *fabric_, domain_, net::kMostTransfers);
}

void OfiDevice::read_completions() noexcept {
  if (moving_ && mover_) mover_->read(done_);
  const std::scoped_lock lock(registrations_);
  domain_.queue.read(done_);
}

void OfiDevice::stop_transfers(const OfiChannel& going) noexcept {
  mover_.reset();
  for (size_t before = SIZE_MAX; std::exchange(before, done_.size()) != done_.size();) {
    read_completions();
  }
  std::erase_if(done_, [](const Completion& each) {
    return static_cast<Operation*>(each.context)->kind == Operation::kTransfer;
  });
  for (Operation& transfer : operations_[Operation::kTransfer]) {
    if (transfer.channel == &going) transfer.channel = nullptr;
    if (transfer.channel != nullptr) done_.push_back({&transfer, 0, FI_ECANCELED});
  }
}

std::unique_ptr<net::Registration> OfiDevice::enrol(std::span<std::byte> memory, unsigned rights) {
  using net::Registration;
  const uint64_t access = FI_SEND | FI_WRITE |
                          ((rights & Registration::kLocalWrite) != 0 ? FI_RECV | FI_READ : 0) |
                          ((rights & Registration::kRemoteRead) != 0 ? FI_REMOTE_READ : 0) |
                          ((rights & Registration::kRemoteWrite) != 0 ? FI_REMOTE_WRITE : 0);
  const uint64_t key =
      has_mode(*info_, FI_MR_PROV_KEY) ? 0 : random_key(info_->domain_attr->mr_key_size);
  auto made = std::make_unique<OfiRegistration>(registrations_);
  const std::scoped_lock lock(registrations_);
  made->region = opened<fid_mr>("fi_mr_reg", [&](auto** region) {
    return fi_mr_reg(domain_.domain.get(), memory.data(), memory.size(), access, 0, key, 0, region,
                     nullptr);
  });
  if (has_mode(*info_, FI_MR_ENDPOINT)) {
    check(fi_mr_bind(made->region.get(), &endpoint_->fid, 0), "fi_mr_bind");
    check(fi_mr_enable(made->region.get()), "fi_mr_enable");
  }
  made->descriptor = fi_mr_desc(made->region.get());
  made->key = fi_mr_key(made->region.get()) + 1;  // So FI_KEY_NOTAVAIL is 0: out of reach.
  made->origin = has_mode(*info_, FI_MR_VIRT_ADDR) ? 0 : reinterpret_cast<uintptr_t>(memory.data());
  return made;
}

std::unique_ptr<net::Channel> OfiDevice::open(uint64_t token) {
  auto channel = std::make_unique<OfiChannel>(*this, token);
  if (uses_sockets(*info_)) knocks_.await(token);
  return channel;
}

size_t OfiDevice::receive(std::span<const net::Work> buffers) noexcept {
  const std::scoped_lock lock(registrations_);
  size_t count = 0;
  for (const net::Work& buffer : buffers) {
    Operation& operation = operations_[Operation::kReceive][buffer.id];
    operation.bytes = buffer.bytes.data();
    if (fi_recv(endpoint_.get(), buffer.bytes.data(), buffer.bytes.size(),
                OfiRegistration::descriptor_of(buffer), FI_ADDR_UNSPEC, &operation) != 0) {
      break;
    }
    ++count;
  }
  return count;
}

void OfiDevice::poll(net::Completions& completions) noexcept {
  read_completions();
  for (const auto& [context, length, error] : done_) {
    Operation& operation = *static_cast<Operation*>(context);
    const OfiChannel* channel = std::exchange(operation.channel, nullptr);
    switch (operation.kind) {
      case Operation::kReceive:
        knocks_.hear({operation.bytes, length});
        completions.received(operation.id, length - std::min(length, traits.prefix));
        break;
      case Operation::kSend:
        if (error != 0 && channel != nullptr)
          completions.broken(channel->token, fi_strerror(error));
        operation.entry.reset();
        completions.sent(operation.id);
        break;
      case Operation::kTransfer:
        completions.transferred(operation.id, error == 0);
        break;
    }
  }
  done_.clear();
  knocks_.send(*endpoint_);
  moving_ = moving_ && std::ranges::any_of(operations_[Operation::kTransfer], &Operation::channel);
}

Rest OfiDevice::arm() noexcept {
  const std::scoped_lock lock(registrations_);
  const Rest rest = domain_.queue.arm();
  if (mover_) mover_->read(done_);  // Arming makes progress in every domain.
  knocks_.send(*endpoint_);
  return done_.empty() ? rest : Rest::kNone;
}

}  // namespace mpnd::ofi
