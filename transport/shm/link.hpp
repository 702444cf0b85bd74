// The two rings between a pair of local endpoints.
#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "transport/shm/handshake.hpp"
#include "transport/shm/peer_memory.hpp"
#include "transport/shm/signals.hpp"
#include "transport/shm/staging.hpp"

namespace mpnd::shm {

class ShmTransport;

class ShmLink final : public Link {
 public:
  ShmLink(ShmTransport& transport, Identity peer);
  ~ShmLink() override;

  /// The send path in line: space in the ring if it is at hand, for up to kFrameAlways bytes.
  [[nodiscard]] std::byte* reserve_in_ring(size_t size) const noexcept {
    Cell* cell = writer_.reserve(size);
    return cell != nullptr ? cell->frame() : nullptr;
  }

  [[gnu::always_inline]] void commit_in_ring(uint8_t kind, size_t size,
                                             Follow follow = Follow::kNextLine) noexcept {
    writer_.commit(kind, size, follow);
    if (state_.parked.take()) [[unlikely]] {
      ring_bell();
    }
  }

  /// Passes frames to the sink, and counts them: as many as it takes to
  /// `deliver_run(context, frames)`, and the others to `deliver(context, frame)` until that returns
  /// false. A frame whose delivery throws stays in the ring.
  template <class Sink>
  [[gnu::always_inline]] int drain(Sink sink) {
    FrameWord word{};
    if (reader_.peek(word) != nullptr) return drain_some(sink);
    behind_ = 0;
    return 0;
  }

  /// Polls `tries` times for a short frame, and consumes it if `use(frame)` is true.
  template <class Use>
  [[gnu::always_inline]] bool take_next(int tries, Use use) noexcept {
    if (!inbound_ || ending_) return false;
    Run run{reader_, 1};
    Frame frame{};
    while (!run.peek(frame)) {
      if (--tries == 0) return false;
    }
    if (!use(frame)) return false;
    reader_.advance(run.word);
    if (reader_.owes_count()) publish();
    return true;
  }

  std::span<std::byte> reserve(size_t wanted) noexcept override;
  void commit(uint8_t kind, size_t size) override;
  [[nodiscard]] Place describe(std::span<const std::byte> bytes) const override;
  void halt() noexcept override;
  [[nodiscard]] bool mappable(Place place) const override { return place.key == kArenaOffset; }
  std::byte* map(Place place, size_t length) override;
  bool fetch(Place place, size_t offset, std::span<std::byte> into) override;
  [[nodiscard]] bool intact() const override;
  bool claim(uint64_t ticket, bool ours) override;
  void keep_for_peer(const std::shared_ptr<void>& memory) override { kept_.push_back(memory); }
  void abort(mpnd_status status, std::string reason) override;

 private:
  friend ShmTransport;

  static constexpr int kBatch = 64;

  /// What the peer's Hello gave us.
  struct Inbound {
    Inbound(const Hello& hello, const SharedFile& segment, PeerMemory peer_memory);

    RingShape shape;
    Mapping ring;
    Mapping state_page;
    Mapping bell_page;
    Mapping staging;
    RingState& state;
    Bell& bell;
    PeerMemory memory;
    bool joined_barriers;
  };

  struct Ending {
    mpnd_status status;
    std::string reason;
    bool peer_gone;  ///< If so, what it sent is still to be read.
  };

  /// The short frames that are at hand. It is a copy of the reader, so that it stays in registers.
  struct Run {
    [[gnu::always_inline]] bool peek(Frame& frame) noexcept {
      const Cell* cell = left > 0 ? reader.peek(word) : nullptr;
      if (cell == nullptr) {
        ran_dry = left > 0;
        return false;
      }
      frame = {word.kind(), {cell->frame(), word.size()}};
      return word.size() <= kFrameAlways;
    }
    [[gnu::always_inline]] void advance() noexcept {
      reader.advance(word);
      --left;
    }

    RingReader reader;
    int left;
    bool ran_dry = false;
    FrameWord word{};  ///< Of the frame last seen.
  };

  template <class Sink>
  [[gnu::noinline]] int drain_some(Sink sink) {
    // Looking at the cell after a frame takes its line from the writer, which would hold up our
    // answer by a whole hop. So a reader that has been keeping up takes just one frame.
    const int most = behind_ == 0 ? 1 : kBatch;
    // One that is well behind a stream can have all of its misses at once. Any nearer, it would
    // take lines that are being written.
    if (behind_ > kBatch) reader_.prefetch();
    Run run{reader_, most};
    sink.deliver_run(context, run);
    reader_.catch_up(run.reader);
    if (reader_.owes_count()) publish();
    const int count = most - run.left;
    behind_ = run.ran_dry ? 1 : std::min(behind_ + std::max(count, 1), 2 * kBatch);
    return count > 0 ? count : drain_singly(sink, most);
  }

  template <class Sink>
  [[gnu::noinline]] int drain_singly(Sink sink, int most) {
    int count = 0;
    FrameWord word{};
    for (bool more = true; more && count < most; ++count) {
      const Cell* cell = reader_.peek(word);
      if (cell == nullptr) break;
      Frame frame{word.kind(), {cell->frame(), word.size()}};
      const bool is_long = frame.kind >= kTransportFrameKinds || word.size() > kFrameAlways;
      if (is_long) frame = resolve(*cell, word);
      if (is_long && frame.bytes.empty()) break;
      more = sink.deliver(context, frame);
      reader_.advance(word);
      // The writer is short of staging entries long before it is of cells.
      if (is_long || reader_.owes_count()) publish();
    }
    return count;
  }

  void describe_ring(Hello& hello) const;
  void attach(const Hello& hello, std::span<Descriptor> files, pid_t pid);
  [[nodiscard]] bool has_frame() const noexcept;
  Frame resolve(const Cell& cell, FrameWord word);
  [[gnu::noinline]] void publish() noexcept;
  [[gnu::noinline]] void ring_bell() noexcept;

  ShmTransport& transport_;
  RingShape shape_;
  Segment::Piece ring_;
  RingState& state_;
  RingWriter writer_;
  RingReader reader_;
  int behind_ = 1;        ///< About how many frames have come since the ring was last seen empty.
  bool greeted_ = false;  ///< Our Hello has left, so the peer will find what we write.
  bool blocked_ = false;  ///< The last reserve() found no room.
  std::optional<uint32_t> staged_entry_;  ///< Of the frame reserved.
  uint32_t tail_at_last_sweep_ = 0;
  Identity peer_;
  std::vector<Socket> sockets_;  ///< Two for a while if both ends called at once.
  std::unique_ptr<Inbound> inbound_;
  std::optional<Ending> ending_;
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace mpnd::shm
