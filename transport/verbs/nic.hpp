// An endpoint's share of an RDMA port: one completion queue and one receive queue for all peers.
#pragma once

#include <unordered_map>
#include <vector>

#include "transport/epoll.hpp"
#include "transport/verbs/channel.hpp"
#include "transport/verbs/port.hpp"

namespace mpnd::verbs {

/// Something for the next poll to report.
struct News {
  enum Kind : uint8_t { kReceived, kSent, kTransferred, kBroken } kind;
  uint32_t id;
  uint32_t value;            ///< The size received, or whether the transfer succeeded.
  const RcChannel* channel;  ///< If set, the news ends with that channel.
};

class Nic final : public net::Device {
 public:
  explicit Nic(const net::Wishes& wishes);

  std::unique_ptr<net::Registration> enrol(std::span<std::byte> memory, unsigned rights) override;
  std::unique_ptr<net::Channel> open(uint64_t token) override;
  size_t receive(std::span<const net::Work> buffers) noexcept override;
  void poll(net::Completions& completions) noexcept override;

  // In events.cpp.
  void service(net::Completions& completions) noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return epoll_.descriptor(); }
  Rest arm() noexcept override;
  void hear_device() noexcept;

  // For channels.
  [[nodiscard]] const Port& port() const noexcept { return port_; }
  [[nodiscard]] ibv_pd* domain() const noexcept { return domain_.get(); }
  [[nodiscard]] ibv_cq* completion_queue() const noexcept { return completions_.get(); }
  [[nodiscard]] ibv_srq* receive_queue() const noexcept { return receives_.get(); }
  [[nodiscard]] uint64_t resend_after() const noexcept { return resend_after_; }
  Records& records() noexcept { return records_; }
  net::Counters& counters() noexcept { return counters_; }

  void enlist(RcChannel& channel);
  void delist(RcChannel& channel) noexcept;
  void tell(const News& news) noexcept { news_.push_back(news); }
  /// Hands completions to their channels. Returns whether there may be more.
  bool gather() noexcept;

  /// The next request of the chain that waits for the doorbell, with one scatter entry.
  ibv_send_wr& chain(RcChannel& channel) noexcept;
  /// Posts the chain.
  void ring() noexcept;
  /// The device copies an inline packet as it is posted.
  void free_on_ringing(uint32_t id) noexcept { inline_ids_[inline_count_++] = id; }
  /// The channel has sent a packet from staging, and asked for no completion...
  void note_unsignalled(RcChannel& channel) noexcept;
  /// ...and now it has, or soon will.
  void note_signalled(RcChannel& channel) noexcept { std::erase(unsignalled_, &channel); }

 private:
  static constexpr size_t kLongestChain = 16;

  // In events.cpp.
  void watch_events();
  void hear_connections() noexcept;
  void fail_all(const char* what) noexcept;

  Port port_;
  net::Counters& counters_;
  uint64_t resend_after_;
  Domain domain_;
  CompletionChannel wake_ups_;
  CompletionQueue completions_;
  SharedReceiveQueue receives_;
  Records records_;
  Epoll epoll_;
  bool armed_ = false;

  std::unordered_map<uint32_t, RcChannel*> by_number_;  ///< That of the queue pair.
  std::unordered_map<uint64_t, RcChannel*> by_token_;
  std::vector<News> news_;  ///< Has room for all that can be outstanding.

  RcChannel* chained_ = nullptr;
  size_t chain_length_ = 0;
  std::array<ibv_send_wr, kLongestChain> chain_{};
  std::array<ibv_sge, kLongestChain> segments_{};
  size_t inline_count_ = 0;
  std::array<uint32_t, kLongestChain> inline_ids_{};

  /// For each packet in staging that no signal is known to follow, its channel.
  std::vector<RcChannel*> unsignalled_;
};

}  // namespace mpnd::verbs
