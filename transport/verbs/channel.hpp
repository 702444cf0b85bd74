// One reliable queue pair, and the credit that keeps it from flooding the peer's receive queue.
#pragma once

#include "transport/verbs/records.hpp"

namespace mpnd::verbs {

class Nic;

/// A channel asks for a completion once in this many posts.
inline constexpr uint32_t kSignalEvery = 32;
inline constexpr uint32_t kSendQueueDepth = 128;
/// Packets that a channel may send beyond those that the peer has told us it has received. Counts
/// are one byte, since no wider write is certain to land whole.
inline constexpr uint8_t kCreditWindow = 128;

class RcChannel final : public net::Channel {
 public:
  RcChannel(Nic& nic, uint64_t token);
  ~RcChannel() override;

  bool send(const net::Work& packet) noexcept override;
  bool read(const net::Work& into, Place from) noexcept override;
  bool write(const net::Work& from, Place into) noexcept override;
  void flush(bool hurry) noexcept override;
  bool settle() noexcept override;

  /// Has every packet so far reported, without waiting for further ones.
  void signal_soon() noexcept;
  void on_receive(const ibv_wc& completion) noexcept;
  void on_completion(const ibv_wc& completion) noexcept;
  /// The device holds no more of our receives.
  void on_last_receive() noexcept { receives_drained_ = true; }
  /// The first reason stands.
  void fail(const char* what, const char* detail) noexcept;

  [[nodiscard]] ibv_qp* queue_pair() const noexcept { return queue_pair_.get(); }
  [[nodiscard]] uint32_t number() const noexcept { return number_; }
  [[nodiscard]] uint64_t token() const noexcept { return token_; }
  [[nodiscard]] const char* failure() const noexcept { return failure_.data(); }

  // In connection.cpp.
  [[nodiscard]] net::Card card() const override;
  void connect(const net::Card& peer, uint64_t token, bool leads) override;
  /// What each end tells the other through rdma_cm.
  struct Introduction {
    uint64_t token;  ///< That of the channel that is called.
    Place record;
  };
  /// A copy of one of rdma_cm's events.
  struct Step {
    rdma_cm_event_type type;
    int status;
    rdma_conn_param offered;
    Introduction introduction;
  };
  /// Takes the id of a call from the peer. Returns false if it expects none.
  bool answer(ConnectionId& id) noexcept;
  void advance(const Step& step) noexcept;

 private:
  enum class State : uint8_t { kConnecting, kAccepted, kOpen, kFailed };

  /// What a post leaves to be reported once it is done.
  struct Debt {
    enum Kind : uint16_t { kNone, kPacket, kTransfer } kind;
    uint16_t id;
  };

  [[nodiscard]] bool has_room() const noexcept { return posted_ - retired_ < kSendQueueDepth; }
  ibv_send_wr& post(ibv_wr_opcode opcode, const net::Work& work, Debt debt, bool signal) noexcept;
  bool transfer(ibv_wr_opcode opcode, const net::Work& work, Place place) noexcept;
  void write_credit() noexcept;
  void retire(uint64_t end, bool succeeded) noexcept;
  void drain() noexcept;

  // In connection.cpp.
  void take_step(const Step& step);
  rdma_conn_param terms(const Introduction& introduction) const noexcept;
  void make_ready(const Step& step);

  Nic& nic_;
  const uint64_t token_;
  uint64_t peer_token_ = 0;
  State state_ = State::kConnecting;
  Records::Record record_;  ///< The peer writes here how many packets it has received.
  Place peer_record_{};
  QueuePair queue_pair_;
  uint32_t number_ = 0;  ///< The queue pair's.
  ConnectionId id_;
  uint32_t inline_max_ = 0;

  /// Posts are numbered from a random start, so that a late completion of a queue pair that once
  /// had this one's number fits none.
  uint64_t posted_ = token_ >> 2;
  uint64_t retired_ = posted_;
  uint64_t signalled_ = posted_;    ///< A completion will come for all before this.
  uint64_t packets_end_ = posted_;  ///< No later post is a packet.
  std::array<Debt, kSendQueueDepth> debts_{};

  uint8_t packets_sent_ = 0;
  uint8_t packets_received_ = 0;
  uint8_t packets_credited_ = 0;
  bool owes_wake_up_ = false;
  bool owes_signal_ = false;
  bool receives_drained_ = false;
  std::array<char, 160> failure_{};
};

}  // namespace mpnd::verbs
