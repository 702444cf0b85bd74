// Remote reads and writes. Pooled buffers and regions are registered once; other memory is
// registered for the one transfer, where that beats copying it through packets.
#include <millpond/rma.h>

#include "runtime/region/region.hpp"
#include "transport/net/network.hpp"

namespace mpnd::net {
namespace {

/// A shorter offer is of a message that its receiver had no room for, and fits in one piece.
constexpr size_t kReadFrom = 4096;

}  // namespace

const Registration* Network::registration_of(std::span<const std::byte> bytes, Region* region,
                                             unsigned right,
                                             std::unique_ptr<Registration>& own) noexcept {
  void* found = nullptr;
  guarded([&] {
    if (ArenaChunk* chunk = Arena::chunk_around(bytes.data(), bytes.size())) {
      found = chunk->registration(*registrar_);
    } else if (region != nullptr) {
      found = region->registration(*registrar_);
    }
  });
  // A whole chunk may exceed the limit on locked memory where these bytes do not.
  if (found == nullptr && bytes.size() >= traits().register_from) {
    guarded([&] { own = enrol({const_cast<std::byte*>(bytes.data()), bytes.size()}, right); });
    return own.get();
  }
  return static_cast<Registration*>(found);
}

std::unique_ptr<Registration> Network::enrol(std::span<std::byte> memory, unsigned rights) {
  ++counters_.registrations;
  return device_->enrol(memory, rights);
}

Place NetLink::offer(std::span<const std::byte> bytes, Region* region,
                     std::unique_ptr<Pin>& pin) noexcept {
  if (!network_.lends_memory_ || bytes.size() < kReadFrom) return {};
  std::unique_ptr<Registration> own;
  const Registration* memory =
      network_.registration_of(bytes, region, Registration::kRemoteRead, own);
  pin = std::move(own);
  return memory != nullptr ? memory->place_of(bytes.data()) : Place{};
}

Place NetLink::expose(std::span<std::byte> bytes, uint64_t rights,
                      std::unique_ptr<Pin>& pin) noexcept {
  unsigned granted = (rights & MPND_REMOTE_READ) != 0 ? unsigned{Registration::kRemoteRead} : 0;
  if ((rights & MPND_REMOTE_WRITE) != 0)
    granted |= Registration::kRemoteWrite | Registration::kLocalWrite;
  std::unique_ptr<Registration> own;
  if (network_.lends_memory_) guarded([&] { own = network_.enrol(bytes, granted); });
  const Place place = own ? own->place_of(bytes.data()) : Place{};
  pin = std::move(own);
  return place;
}

bool NetLink::read(Place from, std::span<std::byte> into, Region* region,
                   uint64_t handle) noexcept {
  return start({handle, false, into, from}, region);
}

bool NetLink::write(std::span<const std::byte> from, Place into, uint64_t handle) noexcept {
  return start({handle, true, {const_cast<std::byte*>(from.data()), from.size()}, into}, nullptr);
}

bool NetLink::start(Transfer transfer, Region* region) noexcept {
  const Device::Traits& device = network_.traits();
  if (transfer.place.key == 0 || transfer.rest.empty() || device.transfer_max == 0 || !channel_) {
    return false;
  }
  if (device.registers_local) {
    const unsigned right = transfer.writes ? 0 : unsigned{Registration::kLocalWrite};
    transfer.memory = network_.registration_of(transfer.rest, region, right, transfer.own);
    if (transfer.memory == nullptr) return false;
  }
  if (guarded([&] { transfers_.push_back(std::move(transfer)); }) != MPND_OK) return false;
  network_.mark_busy(*this);
  flush(false);
  return true;
}

/// Returns whether the device took any.
bool NetLink::post_pieces() noexcept {
  const uint32_t before = pieces_;
  for (Transfer& transfer : transfers_) {
    while (!transfer.rest.empty() && !transfer.failed) {
      const bool may = peer_token_ != 0 && pieces_ < kTransferShare;
      const std::optional id = may ? network_.piece_ids_.claim() : std::nullopt;
      if (!id) return pieces_ != before;
      const size_t size = std::min(transfer.rest.size(), network_.traits().transfer_max);
      const Work work{transfer.rest.first(size), transfer.memory, *id};
      if (!(transfer.writes ? channel_->write(work, transfer.place)
                            : channel_->read(work, transfer.place))) {
        std::ignore = network_.piece_ids_.release(*id);
        return pieces_ != before;
      }
      network_.pieces_[*id] = {this, &transfer};
      Counters& counters = network_.counters_;
      (transfer.writes ? counters.bytes_written_remotely : counters.bytes_read_remotely) += size;
      transfer.rest = transfer.rest.subspan(size);
      transfer.place.address += size;
      ++transfer.pieces;
      ++pieces_;
    }
  }
  return pieces_ != before;
}

/// In the order of their starts.
int NetLink::report_transfers() noexcept {
  int count = 0;
  for (; !transfers_.empty(); ++count) {
    const Transfer& first = transfers_.front();
    if (first.pieces > 0 || (!first.rest.empty() && !first.failed)) break;
    const auto [handle, succeeded] = std::pair(first.handle, !first.failed);
    transfers_.pop_front();
    network_.owner_.moved(*this, handle, succeeded);
  }
  return count;
}

void NetLink::halt() noexcept {
  channel_.reset();
  for (uint32_t id = 0; pieces_ > 0; ++id) {
    if (network_.pieces_[id].link != this) continue;
    network_.pieces_[id] = {};
    std::ignore = network_.piece_ids_.release(id);
    --pieces_;
  }
  transfers_.clear();
  drop_arrived();
}

/// A provider goes on with a write that it has begun, if the way to a peer that was cut off opens
/// again. Only closing the device stops that.
void NetLink::keep_for_peer(const std::shared_ptr<void>& memory) {
  const auto hung_up = [](const Lifeline& line) { return line.error() == ECONNRESET; };
  const bool left = (ending_ && ending_->last) || std::ranges::any_of(lines_, hung_up);
  if (!left) network_.kept_.insert(memory);
}

void Network::transferred(uint32_t id, bool succeeded) noexcept {
  const auto [link, transfer] = std::exchange(pieces_[id], {});
  if (link == nullptr) return;
  std::ignore = piece_ids_.release(id);
  transfer->failed |= !succeeded;
  --transfer->pieces;
  --link->pieces_;
  link->waited_ = link->vain_probes_ = 0;
  stirred_ = true;
}

}  // namespace mpnd::net
