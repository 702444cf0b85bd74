// An endpoint's links to peers on other hosts, over whichever device a plug-in provides.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "runtime/buffers/registration.hpp"
#include "transport/epoll.hpp"
#include "transport/net/door.hpp"
#include "transport/net/link.hpp"

namespace mpnd::net {

class Network final : Completions {
 public:
  /// `door` outlives this. `owner` first destroys its links, and every pin that they gave it.
  Network(const Door& door, std::unique_ptr<Device> device, const Address& address,
          const Settings& settings, Counters& counters, LinkOwner& owner);
  Network(const Network&) = delete;
  ~Network();

  [[nodiscard]] const char* name() const noexcept { return door_.kind.name; }
  [[nodiscard]] const Device::Traits& traits() const noexcept { return device_->traits; }

  /// Never waits for the peer. If that is gone, the link is lost at a later service().
  std::unique_ptr<Link> connect(const Address& address);

  /// Sends what waits, and passes frames to `sink.deliver(context, frame)`, a link's until that
  /// returns false. A frame whose delivery throws comes again. Returns how much work there was.
  /// While there is no link, it makes no system call.
  template <class Sink>
  int poll(Sink& sink) {
    if (by_token_.empty()) return 0;
    const Round round(*this);
    int work = std::exchange(stirred_, false) ? 1 : 0;
    // NOLINTNEXTLINE(modernize-loop-convert): a handler may send to another peer.
    for (size_t index = 0; index < busy_.size(); ++index) {
      NetLink& link = *busy_[index];
      if (!link.transfers_.empty()) work += link.report_transfers();
      for (bool more = true; more; ++work) {
        const std::optional<Frame> frame = link.peek();
        if (!frame) break;
        more = sink.deliver(link.context, *frame);
        link.advance(*frame);
      }
    }
    if (work > 0 || !busy_.empty()) busy_round_ = round_;
    return work;
  }

  /// Nothing has come or gone for a while, so a caller that spins need not poll in every round.
  [[nodiscard]] bool is_quiet() const noexcept {
    return round_ - busy_round_ > 1024 && busy_.empty() && !stirred_ && !service_due_;
  }

  /// The slow work: greets new peers and reports lost ones. Call it every few milliseconds, and
  /// whenever service_due(), with a monotonic time in nanoseconds. Returns whether it lost a link.
  bool service(uint64_t time);
  [[nodiscard]] bool service_due() const noexcept { return service_due_; }

  /// The first is readable when a peer calls or goes, and the second, which may be -1, after arm()
  /// when the device has work. Putting that in an epoll set would cost every packet a wake-up call.
  [[nodiscard]] std::array<int, 2> descriptors() const noexcept {
    return {epoll_.descriptor(), device_->descriptor()};
  }
  /// Returns how many nanoseconds a thread may now sleep on the descriptors.
  uint64_t arm() noexcept;
  /// The device has ended a sleep. That counts as work, for a long transfer gives no other sign.
  void stir() noexcept { stirred_ = true; }

  /// For closing, once nothing more is to be sent: tells the peers. Returns whether they have all
  /// that was sent. Make progress and call it again until they do.
  bool leave() noexcept;

 private:
  friend NetLink;

  /// The start and the end of a poll, however it ends.
  struct Round {
    explicit Round(Network& polled) noexcept;
    Round(const Round&) = delete;
    ~Round();

    Network& network;
  };

  struct Sender {
    NetLink* link;  ///< Null if it has gone.
    uint64_t frames;
  };

  struct Piece {
    NetLink* link;
    NetLink::Transfer* transfer;
  };

  void enlist(NetLink& link);
  void delist(NetLink& link) noexcept;
  void mark_busy(NetLink& link) noexcept {
    if (!std::exchange(link.busy_, true)) busy_.push_back(&link);
  }
  std::optional<uint32_t> claim_entry(const NetLink& link) noexcept;

  void received(uint32_t id, size_t size) noexcept override;
  void sent(uint32_t id) noexcept override;

  // In transfers.cpp.
  void transferred(uint32_t id, bool succeeded) noexcept override;
  std::unique_ptr<Registration> enrol(std::span<std::byte> memory, unsigned rights);
  /// Null if there is none to be had. One that is made just for these bytes goes to `own`.
  const Registration* registration_of(std::span<const std::byte> bytes, Region* region,
                                      unsigned right, std::unique_ptr<Registration>& own) noexcept;

  // In liveness.cpp.
  void broken(uint64_t token, std::string_view reason) noexcept override;
  bool age_links(uint64_t time);

  // In greeting.cpp.
  void listen();
  void call(NetLink& link);
  void greet(NetLink& link, Lifeline& line);
  void hear_sockets();
  void hear_callers();
  bool hear_caller(Lifeline& line);
  void hear(NetLink& link, bool connected);
  void heed(NetLink& link, const Words& words);
  [[nodiscard]] mpnd_status verdict_on(const Words& words) const noexcept;

  const Door& door_;
  std::unique_ptr<Device> device_;
  Counters& counters_;
  LinkOwner& owner_;
  Address address_;
  JobKey job_key_;
  uint64_t timeout_;
  /// A peer that can be given up on while it lives might read memory that we have reused.
  bool lends_memory_;

  PacketArea staging_;
  BufferRing<SingleOwner> ring_;
  std::vector<Sender> senders_;  ///< By entry.
  Receives receives_;
  std::optional<Registrar> registrar_;
  SlotBitmap<SingleOwner> piece_ids_{kMostTransfers};
  std::array<Piece, kMostTransfers> pieces_{};
  std::pmr::unsynchronized_pool_resource heap_;
  std::set<std::shared_ptr<void>> kept_;  ///< Regions that a lost peer may yet write to.

  std::unordered_map<uint64_t, NetLink*> by_token_;
  std::unordered_map<uint64_t, NetLink*> by_name_;
  std::vector<NetLink*> busy_;  ///< With something to send, to deliver or to transfer.
  uint64_t round_ = 1;
  uint64_t busy_round_ = 0;
  uint64_t time_ = 0;
  bool delivering_ = false;
  bool stirred_ = false;  ///< Something has happened that no poll has told of.
  bool service_due_ = false;
  bool leaving_ = false;

  Epoll epoll_;
  std::list<Lifeline> unheard_;  ///< Callers to be heard next. They stay here if that raises.
  std::map<uint64_t, Lifeline> callers_;  ///< Accepted, but yet to say who they are.
  uint64_t last_caller_ = 0;
};

}  // namespace mpnd::net
