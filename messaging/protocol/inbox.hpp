// Hands each frame that arrives to the protocol that it belongs to.
#pragma once

#include "messaging/protocol/active.hpp"
#include "messaging/protocol/receive.hpp"

namespace mpnd {

/// A transport's sink. Pass it by value.
class Inbox {
 public:
  explicit Inbox(Endpoint& endpoint) : endpoint_(endpoint) {}

  /// Returns whether to go on with the peer's next frame. If it raises, for lack of memory or of
  /// room in a queue, the frame is to be delivered again.
  [[gnu::always_inline]] bool deliver(void* context, Frame frame) const {
    Peer& peer = *static_cast<Peer*>(context);
    if (is<Eager>(frame)) return deliver_eager<Eager>(endpoint_, peer, frame.bytes);
    if (is<EagerData>(frame)) return deliver_eager<EagerData>(endpoint_, peer, frame.bytes);
    if (is<Call>(frame)) {
      arrive_call(endpoint_, peer, load<Call>(frame.bytes.data()),
                  frame.bytes.subspan(sizeof(Call)));
      return true;
    }
    return deliver_other(endpoint_, peer, frame.kind, frame.bytes);
  }

  /// The common case in one loop: takes frames for as long as each is a message that needs no
  /// answer, and fits the oldest receive or an indexed one.
  template <class Frames>
  [[gnu::always_inline]] void deliver_run(void* context, Frames& frames) const noexcept {
    Peer& peer = *static_cast<Peer*>(context);
    Frame frame{};
    if (!frames.peek(frame)) return;
    if (endpoint_.posted.has_index()) [[unlikely]] {
      frames = Inbox(endpoint_).deliver_indexed_run(peer, Frames(frames), frame.kind);
    } else if (frame.kind == Eager::kKind) {
      deliver_run_of<Eager, false>(peer, frames);
    } else if (frame.kind == EagerData::kKind) {
      deliver_run_of<EagerData, false>(peer, frames);
    }
  }

  template <class Header>
  [[gnu::always_inline]] static bool is(Frame frame) noexcept {
    return frame.kind == Header::kKind && frame.bytes.size() >= sizeof(Header);
  }

  template <class Header>
  [[gnu::always_inline]] static Arrival read_eager(Bytes frame) noexcept {
    Arrival arrival{.tag = load<uint64_t>(frame.data()), .length = frame.size() - sizeof(Header)};
    if constexpr (Header::kKind == EagerData::kKind) {
      arrival.data = load<uint64_t>(frame.data() + offsetof(EagerData, data));
      arrival.origin.flags = Envelope::kHasData;
    }
    return arrival;
  }

 private:
  template <class Frames>
  [[gnu::noinline]] Frames deliver_indexed_run(Peer& peer, Frames frames,
                                               uint8_t kind) const noexcept {
    kind == Eager::kKind ? deliver_run_of<Eager, true>(peer, frames)
                         : deliver_run_of<EagerData, true>(peer, frames);
    return frames;
  }

  template <class Header, bool kIndexed, class Frames>
  [[gnu::always_inline]] void deliver_run_of(Peer& peer, Frames& frames) const noexcept {
    PostedQueue& posted = endpoint_.posted;
    const int left = frames.left;
    uint64_t bytes = 0;
    // Gives the next frame to the receive that `choose(arrival)` returns, if that is not null.
    const auto deliver_next = [&](auto choose) __attribute__((always_inline)) {
      Frame frame{};
      if (!frames.peek(frame) || !is<Header>(frame)) [[unlikely]] {
        return false;
      }
      const Arrival arrival = read_eager<Header>(frame.bytes);
      Request* receive = choose(arrival);
      if (receive == nullptr) [[unlikely]] {
        return false;
      }
      frames.advance();
      bytes += arrival.length;
      fill_plainly(endpoint_, *receive, peer.id, arrival, frame.bytes.data() + sizeof(Header));
      return true;
    };
    if constexpr (kIndexed) {
      while (deliver_next([&](const Arrival& arrival) __attribute__((always_inline)) -> Request* {
        auto* receive = static_cast<Request*>(posted.look_up(peer.id, arrival.tag));
        if (receive == nullptr || !fits_plainly(*receive, arrival.length)) return nullptr;
        posted.remove_indexed(*receive);
        return receive;
      })) {
      }
    } else {
      posted.remove_while([&](Posted& oldest) __attribute__((always_inline)) {
        auto& receive = static_cast<Request&>(oldest);
        return deliver_next([&](const Arrival& arrival) __attribute__((always_inline)) {
          const bool suits = receive.pattern.matches(peer.id, arrival.tag) &&
                             fits_plainly(receive, arrival.length);
          return suits ? &receive : nullptr;
        });
      });
    }
    const auto messages = static_cast<size_t>(left - frames.left);
    peer.traffic.count_received(bytes, messages);
    owe_credit(endpoint_, peer, bytes, messages);
  }

  template <class Header>
  [[gnu::noinline, gnu::flatten]] static bool deliver_eager(Endpoint& endpoint, Peer& peer,
                                                            Bytes frame) {
    const Arrival arrival = read_eager<Header>(frame);
    const std::byte* payload = frame.data() + sizeof(Header);
    auto* receive = static_cast<Request*>(endpoint.posted.find(peer.id, arrival.tag));
    if (receive == nullptr && !endpoint.closing) {
      keep(endpoint, peer, arrival, payload);
      peer.traffic.count_received(arrival.length);
    } else if (receive != nullptr && fits_plainly(*receive, arrival.length)) {
      endpoint.posted.remove(*receive);
      fill_plainly(endpoint, *receive, peer.id, arrival, payload);
      peer.traffic.count_received(arrival.length);
    } else {
      arrive(endpoint, peer, receive, Arrival(arrival), payload);
    }
    owe_credit(endpoint, peer, arrival.length);
    // After the last receive, the next message had better wait in the ring for its own.
    return receive == nullptr || !endpoint.posted.empty();
  }

  [[gnu::noinline]] static bool deliver_other(Endpoint& endpoint, Peer& peer, uint8_t kind,
                                              Bytes bytes);

  Endpoint& endpoint_;
};

}  // namespace mpnd
