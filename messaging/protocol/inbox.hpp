// Hands each frame that arrives to the protocol that it belongs to.
#pragma once

#include "messaging/protocol/receive.hpp"

namespace mpnd {

/// A transport's sink.
class Inbox {
 public:
  explicit Inbox(Endpoint& endpoint) : endpoint_(endpoint) {}

  /// Returns whether to go on with the peer's next frame. If it raises, for lack of memory or of
  /// room in a queue, the frame is to be delivered again.
  [[gnu::always_inline]] bool deliver(void* context, Frame frame) {
    Peer& peer = *static_cast<Peer*>(context);
    return is_eager(frame) ? deliver_eager(peer, frame) : deliver_other(peer, frame);
  }

 private:
  static size_t eager_header_size(Frame frame) noexcept {
    return frame.kind == Eager::kKind ? sizeof(Eager) : sizeof(EagerData);
  }

  static bool is_eager(Frame frame) noexcept {
    return frame.kind <= EagerData::kKind && frame.bytes.size() >= eager_header_size(frame);
  }

  [[gnu::always_inline]] bool deliver_eager(Peer& peer, Frame frame) {
    const bool with_data = frame.kind == EagerData::kKind;
    const std::byte* header = frame.bytes.data();
    return arrive_eager(endpoint_, peer, load<uint64_t>(header),
                        with_data ? load<uint64_t>(header + offsetof(EagerData, data)) : 0,
                        with_data ? Envelope::kHasData : 0,
                        frame.bytes.subspan(eager_header_size(frame)));
  }

  bool deliver_other(Peer& peer, Frame frame);
  void unpack(Peer& peer, Bytes batch);

  Endpoint& endpoint_;
};

}  // namespace mpnd
