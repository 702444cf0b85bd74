#include "transport/shm/segment.hpp"

#include <algorithm>
#include <bit>

namespace mpnd::shm {
namespace {

constexpr uint32_t kMostRecordPages = 128;
/// One is the bell, and each peer has one.
constexpr size_t kMostRecords = kMostRecordPages * kDoorbellPageSize / kCacheLine;

}  // namespace

Segment::Segment(size_t ring_budget)
    : ring_budget_(ring_budget), records_(*this, kCacheLine, kMostRecordPages) {}

Segment::Piece Segment::extend(size_t size) {
  const uint64_t offset = file_.size();
  size = round_up(size, page_size());
  file_.grow(offset + size);
  return {offset, file_.map(offset, size)};
}

Segment::Piece Segment::extend_backed(size_t size) {
  Piece piece = extend(size);
  file_.back(piece.offset, piece.mapping.size());
  return piece;
}

RingShape Segment::next_ring_shape() const {
  const size_t left = ring_budget_ - std::min(ring_budget_, ring_bytes_);
  const size_t cells =
      std::clamp<size_t>(left / 8 / kCellSize, RingShape::kFewestCells, RingShape::kMostCells);
  return {static_cast<uint32_t>(std::bit_floor(cells))};
}

Segment::Piece Segment::add_ring(RingShape shape) {
  Piece ring = extend_backed(shape.bytes());
  ring_bytes_ += shape.cells * kCellSize;
  return ring;
}

void Segment::remove_ring(const Piece& ring, RingShape shape) noexcept {
  file_.discard(ring.offset, ring.mapping.size());
  ring_bytes_ -= shape.cells * kCellSize;
}

void* Segment::allocate_record() {
  if (record_count_ == kMostRecords) {
    raise(MPND_ERR_LIMIT, "an endpoint can have {} connected peers on its host", kMostRecords - 1);
  }
  void* record = records_.allocate();
  ++record_count_;
  return record;
}

void Segment::remove_record(const void* record) noexcept {
  records_.release(record);
  --record_count_;
}

uint64_t Segment::offset_of_record(const void* record) {
  const DoorbellPage page = records_.page_of(record).value_or(DoorbellPage{});
  return page.cookie + (static_cast<const std::byte*>(record) - page.memory);
}

DoorbellPage Segment::supply() {
  const Piece& page = pages_.emplace_back(extend_backed(kDoorbellPageSize));
  return {page.mapping.data(), page.offset};
}

// The page is not wiped: when the endpoint closes, peers are still reading their records.
void Segment::take_back(DoorbellPage page) noexcept {
  std::erase_if(pages_, [&](const Piece& piece) { return piece.offset == page.cookie; });
}

}  // namespace mpnd::shm
