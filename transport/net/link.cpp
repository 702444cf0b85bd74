// Frames into packets, and out of them again in order.
#include "transport/net/link.hpp"

#include "transport/net/network.hpp"

namespace mpnd::net {
namespace {

/// Room for the headers of the packet, of the frame and of the message in it.
constexpr size_t kHeadroom = 64;

constexpr size_t kAppendFrom = 8 << 10;

template <class T>
T header_at(const std::byte* bytes) noexcept {
  T header;
  std::memcpy(&header, bytes, sizeof header);
  return header;
}

}  // namespace

NetLink::NetLink(Network& network, const Address& peer)
    : Link({.transport = network.name(),
            .eager_max = network.traits().packet_max - kHeadroom,
            .append_from =
                network.traits().gathers && network.lends_memory_ ? kAppendFrom : SIZE_MAX}),
      network_(network),
      peer_(peer),
      channel_(network.device_->open(token_)),
      transfers_(&network.heap_) {
  network_.enlist(*this);
}

NetLink::~NetLink() {
  halt();
  network_.delist(*this);
}

std::span<std::byte> NetLink::reserve(size_t wanted) noexcept {
  if (peer_token_ == 0 || ending_ || !channel_) return {};
  const size_t capacity = network_.traits().packet_max / 8 * 8;
  const size_t size = std::min(wanted, capacity - sizeof(PacketHeader) - sizeof(FrameHeader));
  const bool fits = tail_.empty() && filled_ + FrameHeader::space_for(size) <= capacity;
  if (!fits && !post_packet()) return {};
  network_.mark_busy(*this);
  if (!entry_) {
    entry_ = network_.claim_entry(*this);
    starved_ |= !entry_;
    if (!entry_) return {};
    filled_ = sizeof(PacketHeader);
  }
  return {network_.staging_.packet(*entry_) + filled_ + sizeof(FrameHeader), size};
}

void NetLink::commit(uint8_t kind, size_t size) {
  const FrameHeader header{kind, static_cast<uint32_t>(size)};
  std::memcpy(network_.staging_.packet(entry_.value_or(0)) + filled_, &header, sizeof header);
  filled_ += tail_.empty() ? FrameHeader::space_for(size) : sizeof header + size - tail_.size();
  ++committed;
}

/// False if the device refuses it for now.
bool NetLink::post_packet() noexcept {
  if (!entry_) return true;
  const PacketHeader header{peer_token_, position_, delivered_};
  std::memcpy(network_.staging_.packet(*entry_), &header, sizeof header);
  Work packet = network_.staging_.work(*entry_, filled_, *entry_);
  packet.tail = tail_;
  if (!channel_->send(packet)) return false;
  const uint64_t frames = committed - std::exchange(posted_, committed);
  network_.senders_[*entry_] = {this, frames};
  ++network_.counters_.packets_sent;
  network_.counters_.batches_sent += frames > 1 ? 1 : 0;
  entry_.reset();
  position_ += static_cast<uint32_t>(filled_ + std::exchange(tail_, {}).size());
  ++sending_;
  unrung_ = true;
  return true;
}

/// Gives the device all that waits.
void NetLink::push() noexcept {
  if (!channel_ || ending_) return;
  post_packet();
  if (!transfers_.empty()) unrung_ |= post_pieces();
  if (!unrung_ && !starved_) return;
  channel_->flush(starved_);
  unrung_ = starved_ = false;
  if (network_.traits().autonomous) departed = posted_;
}

void NetLink::flush(bool patient) noexcept {
  // The answers to one round of packets leave together when it ends.
  pressing_ = network_.delivering_;
  if (pressing_ || (patient && burst_ == network_.round_ && tail_.empty())) return;
  const uint64_t before = posted_;
  push();
  if (posted_ == before) return;
  if (patient) burst_ = network_.round_;
  if (departed != posted_) network_.device_->poll(network_);
}

void NetLink::packet_sent(uint64_t frames) noexcept {
  --sending_;
  if (!network_.traits().autonomous) departed += frames;
}

void NetLink::acknowledge(uint32_t position) noexcept {
  if (position == acknowledged_ || position - acknowledged_ > position_ - acknowledged_) return;
  acknowledged_ = position;
  waited_ = vain_probes_ = 0;
}

void NetLink::take_in(Arrived& packet) noexcept {
  const auto header = header_at<PacketHeader>(packet.bytes);
  acknowledge(header.acknowledged);
  if (ending_) waited_ = 0;
  packet.position = header.position;
  Arrived** place = &arrived_;
  while (*place != nullptr && (*place)->position - delivered_ <= packet.position - delivered_) {
    place = &(*place)->next;
  }
  packet.next = std::exchange(*place, &packet);
  network_.mark_busy(*this);
}

std::optional<Frame> NetLink::peek() {
  if (!has_frame() || (ending_ && !ending_->drains)) return std::nullopt;
  const size_t left = arrived_->size - offset_;
  const std::byte* start = arrived_->bytes + offset_;
  const auto header = left >= sizeof(FrameHeader) ? header_at<FrameHeader>(start) : FrameHeader{};
  if (sizeof header + header.size > left || header.kind >= kTransportFrameKinds) {
    abort(MPND_ERR_PROTOCOL, "it sent a malformed packet");
    return std::nullopt;
  }
  return Frame{static_cast<uint8_t>(header.kind), {start + sizeof header, header.size}};
}

void NetLink::advance(Frame frame) noexcept {
  offset_ += FrameHeader::space_for(frame.bytes.size());
  if (offset_ < arrived_->size) return;
  offset_ = sizeof(PacketHeader);
  delivered_ += arrived_->size;
  network_.receives_.release(*std::exchange(arrived_, arrived_->next));
}

void NetLink::drop_arrived() noexcept {
  while (arrived_ != nullptr) network_.receives_.release(*std::exchange(arrived_, arrived_->next));
}

}  // namespace mpnd::net
