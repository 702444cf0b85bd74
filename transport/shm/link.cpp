#include "transport/shm/link.hpp"

#include <bit>

#include "runtime/buffers/arena.hpp"
#include "transport/shm/lingering.hpp"
#include "transport/shm/shm_transport.hpp"

namespace mpnd::shm {
namespace {

constexpr Link::Traits kTraits{
    .transport = "shm", .eager_max = kStagingLayout.payload, .batch_max = 1024};

RingShape checked_shape(uint32_t cells) {
  if (!std::has_single_bit(cells) || cells < RingShape::kFewestCells ||
      cells > RingShape::kMostCells) {
    raise(MPND_ERR_PROTOCOL, "a ring cannot have {} cells", cells);
  }
  return {cells};
}

Mapping map_part(const SharedFile& segment, uint64_t offset, size_t size) {
  if (offset % page_size() != 0 || !within(offset, size, segment.size())) {
    raise(MPND_ERR_PROTOCOL, "{} bytes at {} are not pages of the peer's segment", size, offset);
  }
  return segment.map(offset, size);
}

Mapping map_page_around(const SharedFile& segment, uint64_t offset) {
  return map_part(segment, offset - offset % page_size(), page_size());
}

template <class Record>
Record& record_in(const Mapping& page, uint64_t offset) {
  return *reinterpret_cast<Record*>(page.data() + offset % page.size() / kCacheLine * kCacheLine);
}

RingView view_of(const Mapping& ring, RingShape shape, RingState& state) {
  return {reinterpret_cast<Cell*>(ring.data()), shape.cells - 1, &state.consumed};
}

}  // namespace

ShmLink::Inbound::Inbound(const Hello& hello, const SharedFile& segment, PeerMemory peer_memory)
    : shape(checked_shape(hello.ring_cells)),
      ring(map_part(segment, hello.ring_offset, shape.bytes())),
      state_page(map_page_around(segment, hello.state_offset)),
      bell_page(map_page_around(segment, hello.bell_offset)),
      staging(map_part(segment, hello.staging_offset, kStagingLayout.area_size())),
      state(record_in<RingState>(state_page, hello.state_offset)),
      bell(record_in<Bell>(bell_page, hello.bell_offset)),
      memory(std::move(peer_memory)),
      joined_barriers(hello.joined_barriers != 0) {}

ShmLink::ShmLink(ShmTransport& transport, Identity peer)
    : Link(kTraits),
      transport_(transport),
      shape_(transport.segment().next_ring_shape()),
      ring_(transport.segment().add_ring(shape_)),
      state_(transport.segment().add_record<RingState>()),
      writer_(view_of(ring_.mapping, shape_, state_)),
      peer_(peer) {
  sockets_.reserve(2);
  transport_.enlist(*this);
}

ShmLink::~ShmLink() {
  halt();
  transport_.delist(*this);
  const bool peer_gone = !greeted_ || (ending_ && ending_->peer_gone);
  transport_.staging().forget(writer_, peer_gone);
  if (peer_gone) {
    transport_.segment().remove_ring(ring_, shape_);
    transport_.segment().remove_record(&state_);
  } else if (!kept_.empty()) {
    // The sockets stay open so that we hear when the peer is done, so closing cannot tell it.
    for (const Socket& socket : sockets_) notify(socket, Notice::kGoodbye);
    linger(std::move(sockets_), std::move(kept_));
  }
  sockets_.clear();
  reap_lingering();
}

void ShmLink::describe_ring(Hello& hello) const {
  hello.to = peer_;
  hello.ring_cells = shape_.cells;
  hello.ring_offset = ring_.offset;
  hello.state_offset = transport_.segment().offset_of_record(&state_);
}

void ShmLink::attach(const Hello& hello, std::span<Descriptor> files, pid_t pid) {
  if (files.size() != 2) raise(MPND_ERR_PROTOCOL, "the peer's greeting lacks its shared memory");
  inbound_ = std::make_unique<Inbound>(
      hello, SharedFile(std::move(files[0])),
      PeerMemory(SharedFile(std::move(files[1])), pid, peer_, hello.identity_address));
  reader_ = RingReader(view_of(inbound_->ring, inbound_->shape, inbound_->state));
}

std::span<std::byte> ShmLink::reserve(size_t wanted) noexcept {
  blocked_ = true;
  if (!greeted_ || ending_) return {};
  const auto in_ring = [&](size_t size) -> std::span<std::byte> {
    if (writer_.reserve(size) == nullptr) writer_.refresh();
    std::byte* bytes = reserve_in_ring(size);
    blocked_ = bytes == nullptr;
    return {bytes, blocked_ ? 0 : size};
  };
  if (wanted <= shape_.longest_frame()) return in_ring(wanted);

  if (in_ring(sizeof(StagedFrame)).empty()) return {};
  Staging& staging = transport_.staging();
  staged_entry_ = staging.claim(writer_);
  if (staged_entry_) return staging.bytes(*staged_entry_).first(std::min(wanted, kLongestStaged));
  // Waiting is right only for entries that this peer holds. Others may never give theirs back.
  if (staging.held_by(writer_) == 0) return in_ring(shape_.longest_frame());
  blocked_ = true;
  return {};
}

void ShmLink::commit(uint8_t kind, size_t size) {
  if (!staged_entry_) return commit_in_ring(kind, size);
  const StagedFrame staged{*staged_entry_, static_cast<uint32_t>(size), kind};
  staged_entry_.reset();
  std::memcpy(reserve_in_ring(sizeof staged), &staged, sizeof staged);
  commit_in_ring(StagedFrame::kKind, sizeof staged);
}

/// Checks a long frame, and follows a staged one to its entry. Empty if it is malformed.
Frame ShmLink::resolve(const Cell& cell, FrameWord word) {
  const Frame frame{word.kind(), {cell.frame(), word.size()}};
  if (frame.kind < kTransportFrameKinds && word.size() <= inbound_->shape.longest_frame()) {
    return frame;
  }
  StagedFrame staged{};
  std::memcpy(&staged, frame.bytes.data(), sizeof staged);
  if (frame.kind != StagedFrame::kKind || frame.bytes.size() != sizeof staged ||
      staged.entry >= kStagingLayout.entries || staged.size == 0 || staged.size > kLongestStaged) {
    abort(MPND_ERR_PROTOCOL, "it wrote a malformed frame");
    return {};
  }
  const size_t offset = staged.entry * kStagingLayout.stride() + kStagingLayout.prefix;
  return {staged.kind, {inbound_->staging.data() + offset, staged.size}};
}

bool ShmLink::has_frame() const noexcept {
  FrameWord word{};
  return inbound_ && reader_.peek(word) != nullptr;
}

void ShmLink::publish() noexcept {
  reader_.publish();
  if (inbound_->state.full.take()) notify(sockets_.front(), Notice::kWake);
}

void ShmLink::ring_bell() noexcept {
  if (!inbound_ || inbound_->bell.ring()) notify(sockets_.front(), Notice::kWake);
}

Place ShmLink::describe(std::span<const std::byte> bytes) const {
  if (const auto offset = Arena::offset_of(bytes.data(), bytes.size())) {
    return {*offset, kArenaOffset};
  }
  return {reinterpret_cast<uintptr_t>(bytes.data()), kProcessAddress};
}

std::byte* ShmLink::map(Place place, size_t length) {
  return mappable(place) ? inbound_->memory.map(place.address, length) : nullptr;
}

bool ShmLink::fetch(Place place, size_t offset, std::span<std::byte> into) {
  return place.key == kProcessAddress && inbound_->memory.fetch(place.address + offset, into);
}

void ShmLink::halt() noexcept {
  state_.closed.store(1, std::memory_order_relaxed);
  full_fence();  // Pairs with the one in intact(): whoever sees the memory reused sees this too.
}

bool ShmLink::intact() const {
  full_fence();
  return inbound_->state.closed.load(std::memory_order_relaxed) == 0;
}

bool ShmLink::claim(uint64_t ticket, bool ours) {
  // Relaxed: the loser does not touch the bytes, and frames order all else.
  uint64_t previous = ticket - 1;
  return (ours ? state_ : inbound_->state)
      .claimed.compare_exchange_strong(previous, ticket, std::memory_order_relaxed);
}

void ShmLink::abort(mpnd_status status, std::string reason) {
  transport_.end(*this, {status, std::move(reason), ending_ && ending_->peer_gone});
}

}  // namespace mpnd::shm
