// The memory that an endpoint shares with its local peers: its rings to them, its doorbell pages
// and its staging area. It is a file of its own, so it lasts until its last reader is done.
#pragma once

#include <vector>

#include "runtime/base/system.hpp"
#include "runtime/doorbell/doorbell_pages.hpp"
#include "transport/shm/cell_ring.hpp"
#include "transport/transport.hpp"

namespace mpnd::shm {

static_assert(sizeof(Cell) == kCellSize);

struct RingShape {
  static constexpr uint32_t kFewestCells = 256;
  static constexpr uint32_t kMostCells = 4096;

  /// Longer frames are staged.
  [[nodiscard]] constexpr size_t longest_frame() const {
    return std::max(kFrameAlways, size_t{cells} * kCellSize / 16 + kCacheLine);
  }
  /// With the slack that the longest frame needs when it starts in the last cell.
  [[nodiscard]] constexpr size_t bytes() const {
    return size_t{cells + FrameWord::cells_for(longest_frame()) - 1} * kCellSize;
  }

  uint32_t cells;
};
static_assert(FrameWord::cells_for(kFrameAlways) + 1 <= RingShape::kFewestCells * 3 / 4);
static_assert(RingShape{RingShape::kMostCells}.longest_frame() <= FrameWord::kLongest);

class Segment final : PageSource {
 public:
  struct Piece {
    uint64_t offset = 0;
    Mapping mapping;
  };

  explicit Segment(size_t ring_budget);

  /// A new part of the file, with no pages behind it yet.
  Piece extend(size_t size);

  /// Each ring gets an eighth of what is left of the budget, within the limits of RingShape.
  [[nodiscard]] RingShape next_ring_shape() const;
  Piece add_ring(RingShape shape);
  void remove_ring(const Piece& ring, RingShape shape) noexcept;

  template <class Record>
  Record& add_record() {
    static_assert(sizeof(Record) <= kCacheLine);
    return *new (allocate_record()) Record;
  }
  void remove_record(const void* record) noexcept;
  uint64_t offset_of_record(const void* record);

  [[nodiscard]] const SharedFile& file() const { return file_; }

 private:
  void* allocate_record();
  Piece extend_backed(size_t size);
  DoorbellPage supply() override;
  void take_back(DoorbellPage page) noexcept override;

  SharedFile file_{"millpond-rings", 0};
  size_t ring_budget_;
  size_t ring_bytes_ = 0;
  size_t record_count_ = 0;
  std::vector<Piece> pages_;
  DoorbellPages records_;
};

}  // namespace mpnd::shm
