// The way to one peer over a network: a channel for packets and transfers, and a lifeline.
#pragma once

#include <list>
#include <memory_resource>

#include "transport/net/lifeline.hpp"
#include "transport/net/packet.hpp"
#include "transport/net/packet_memory.hpp"

namespace mpnd::net {

class Network;

class NetLink final : public Link {
 public:
  NetLink(Network& network, const Address& peer);
  ~NetLink() override;

  std::span<std::byte> reserve(size_t wanted) noexcept override;
  void append(std::span<const std::byte> payload) noexcept override { tail_ = payload; }
  void commit(uint8_t kind, size_t size) override;
  void flush(bool patient) noexcept override;

  // In transfers.cpp.
  Place offer(std::span<const std::byte> bytes, Region* region,
              std::unique_ptr<Pin>& pin) noexcept override;
  Place expose(std::span<std::byte> bytes, uint64_t rights,
               std::unique_ptr<Pin>& pin) noexcept override;
  bool read(Place from, std::span<std::byte> into, Region* region,
            uint64_t handle) noexcept override;
  bool write(std::span<const std::byte> from, Place into, uint64_t handle) noexcept override;
  void halt() noexcept override;
  void keep_for_peer(const std::shared_ptr<void>& memory) override;

  void abort(mpnd_status status, std::string reason) override;

 private:
  friend Network;

  /// A read or a write. The device does it in pieces.
  struct Transfer {
    uint64_t handle;
    bool writes;
    std::span<std::byte> rest;  ///< Not yet given to the device...
    Place place;                ///< ...and its other end.
    const Registration* memory;
    std::unique_ptr<Registration> own;
    uint32_t pieces;  ///< Under way.
    bool failed;
  };

  struct Ending {
    mpnd_status status;
    std::string reason;
    bool drains;                   ///< What the peer sent is still to be delivered...
    std::optional<uint32_t> last;  ///< ...up to here, if it said so.
  };

  // Sending.
  bool post_packet() noexcept;
  void push() noexcept;
  void packet_sent(uint64_t frames) noexcept;
  void acknowledge(uint32_t position) noexcept;

  // Receiving.
  void take_in(Arrived& packet) noexcept;
  [[nodiscard]] bool has_frame() const noexcept {
    return arrived_ != nullptr && arrived_->position == delivered_;
  }
  /// Nothing if there is none, or it is malformed.
  std::optional<Frame> peek();
  void advance(Frame frame) noexcept;
  void drop_arrived() noexcept;

  // In transfers.cpp.
  bool start(Transfer transfer, Region* region) noexcept;
  bool post_pieces() noexcept;
  int report_transfers() noexcept;

  // In liveness.cpp.
  void say(Notice notice) noexcept;
  void heed(const Notice& notice);
  void end(Ending ending);
  void age(uint64_t elapsed) noexcept;
  [[nodiscard]] bool is_owed_something() const noexcept;
  [[nodiscard]] bool is_held_up() const noexcept;
  [[nodiscard]] bool is_over() const noexcept;

  Network& network_;
  const Address peer_;
  const uint64_t token_ = random_word() | 1;
  uint64_t peer_token_ = 0;  ///< 0 until the peer has greeted us.
  std::unique_ptr<Channel> channel_;
  std::list<Lifeline> lines_;  ///< Two if both ends called at once.
  unsigned calls_ = 0;         ///< That we have made. The last is the first of `lines_`.
  bool busy_ = false;          ///< It is in the network's list.

  std::optional<uint32_t> entry_;    ///< Of the packet being filled...
  size_t filled_ = 0;                ///< ...and its size so far, without...
  std::span<const std::byte> tail_;  ///< ...the payload that ends it.
  bool pressing_ = false;            ///< It was flushed during a poll.
  uint64_t posted_ = 0;              ///< Frames that the device has taken.
  uint32_t sending_ = 0;             ///< Packets that it has not given back.
  bool unrung_ = false;              ///< It has taken work since the channel's last flush.
  bool starved_ = false;             ///< A frame has found no entry since then.
  uint64_t burst_ = 0;               ///< The round in which a packet last left.
  uint32_t position_ = kFirstPosition;
  uint32_t acknowledged_ = kFirstPosition;

  Arrived* arrived_ = nullptr;  ///< By position.
  uint32_t delivered_ = kFirstPosition;
  size_t offset_ = sizeof(PacketHeader);  ///< Of the next frame in the first packet.

  std::pmr::list<Transfer> transfers_;
  uint32_t pieces_ = 0;

  uint64_t waited_ = 0;  ///< Since there was last a sign of what we wait for.
  bool probing_ = false;
  unsigned vain_probes_ = 0;
  std::optional<Ending> ending_;
  bool reported_ = false;  ///< The owner knows that it is lost.
};

}  // namespace mpnd::net
