// What a network plug-in implements: a device that moves packets and reaches remote memory.
//
// All else is done above it, once for every plug-in: meeting peers and noticing their end, packing
// frames into packets, order, staging, receive buffers and the cache of registrations. A plug-in
// uses only header-only code and runtime/base's status and system, and fails by raising.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "transport/transport.hpp"

namespace mpnd::net {

/// docs/network.md says what each counts.
struct Counters {
  uint64_t packets_sent = 0;
  uint64_t batches_sent = 0;
  uint64_t doorbells = 0;        ///< The device counts these...
  uint64_t signalled_posts = 0;  ///< ...and these.
  uint64_t registrations = 0;
  uint64_t bytes_read_remotely = 0;
  uint64_t bytes_written_remotely = 0;
  uint64_t receive_memory = 0;
};

/// Memory that a device knows. Any thread may destroy one, at any time before the device.
struct Registration : Pin {
  enum Right : unsigned { kLocalWrite = 1, kRemoteRead = 2, kRemoteWrite = 4 };

  [[nodiscard]] Place place_of(const std::byte* byte) const noexcept {
    return {reinterpret_cast<uintptr_t>(byte) - origin, key};
  }

  uintptr_t origin = 0;  ///< Where a peer's addresses count from: 0, or the start of the memory.
  uint64_t key = 0;      ///< For peers, and never 0. Only the device reads it.
};

/// A piece of work for a device. Its id comes back once it is done.
struct Work {
  std::span<std::byte> bytes;         ///< Of a packet: the device's prefix first.
  const Registration* memory;         ///< Null only in a transfer, if the device needs none.
  uint32_t id;                        ///< Below the device's limit for that kind of work.
  std::span<const std::byte> tail{};  ///< The rest of a packet, unregistered, if it `gathers`.
};

inline constexpr uint32_t kMostTransfers = 256;  ///< Reads and writes under way on a device...
inline constexpr uint32_t kTransferShare = 16;   ///< ...and on one channel.

/// Soft-RoCE gives up after seven losses in one write, however far that has got. So on a device of
/// that vendor, transfers go in pieces of a few packets.
inline constexpr uint32_t kSoftRoceVendor = 0xffffff;
inline constexpr size_t kSoftRocePiece = 32 << 10;

/// What a peer needs to reach a channel. Only the device reads it.
using Card = std::array<std::byte, 128>;

/// The way to one peer. It loses and repeats nothing, but may reorder. Calls that return false or 0
/// are refused for now, and will be made again.
class Channel {
 public:
  /// Afterwards no transfer of its is reported or writes to our memory. Its sends still come back
  /// through Completions::sent, at some later poll.
  virtual ~Channel() = default;

  [[nodiscard]] virtual Card card() const = 0;

  /// The peer has shown the job key, and has its own channel ready, under `token`. Just one of the
  /// two ends `leads`.
  virtual void connect(const Card& peer, uint64_t token, bool leads) = 0;

  virtual bool send(const Work& packet) noexcept = 0;
  virtual bool read(const Work& into, Place from) noexcept = 0;
  /// Done means that the bytes are in the peer's memory.
  virtual bool write(const Work& from, Place into) noexcept = 0;

  /// Ends a run of the three calls above, which may have waited to share a doorbell. With `hurry`,
  /// staging is short: every send so far must be reported without waiting for further ones.
  virtual void flush(bool /*hurry*/) noexcept {}

  /// Returns whether no packet so far needs the channel any more, as one does that may have to be
  /// sent again. If not, polls will bring that about.
  virtual bool settle() noexcept { return true; }
};

/// What a device reports. These only take note: they never call the device back.
class Completions {
 public:
  /// `size` leaves out the prefix. It is 0 if the receive failed.
  virtual void received(uint32_t id, size_t size) noexcept = 0;
  /// The packet's memory is free, whether or not it arrived.
  virtual void sent(uint32_t id) noexcept = 0;
  virtual void transferred(uint32_t id, bool succeeded) noexcept = 0;
  /// The channel with that token, if there still is one, carries no more.
  virtual void broken(uint64_t token, std::string_view reason) noexcept = 0;

 protected:
  ~Completions() = default;
};

/// An IP interface that is up.
struct Interface {
  std::string name;
  sockaddr_storage address;
};

/// One thread at a time uses it. Its channels and registrations go before it does.
class Device {
 public:
  struct Traits {
    std::string description;  ///< What it runs on and why, for `millpond info`.
    Interface interface;      ///< Peers greet us here: one of those offered.
    size_t prefix = 0;        ///< Bytes before each packet that are the device's. A multiple of 8.
    size_t packet_max;        ///< At least 8 KiB, and the same for all peers.
    uint32_t sends;           ///< Packets that are being sent at once...
    uint32_t send_share;      ///< ...and those of them on one channel.
    uint32_t receives;        ///< Receives that all channels share.
    size_t transfer_max;      ///< The longest read or write. 0 if it has none.
    size_t register_from;     ///< From this size, registering for one transfer beats copying.
    bool registers_local;     ///< Our end of a transfer needs a registration too.
    bool gathers = false;     ///< It sends packets with a tail.
    bool autonomous;          ///< Work that it has taken, ours or a peer's, goes on with no poll.
  };

  virtual ~Device() = default;

  /// `rights` are Registration's.
  virtual std::unique_ptr<Registration> enrol(std::span<std::byte> memory, unsigned rights) = 0;

  /// `token` is random, not 0, and told to that peer alone.
  virtual std::unique_ptr<Channel> open(uint64_t token) = 0;

  /// Returns how many it took, from the first.
  virtual size_t receive(std::span<const Work> buffers) noexcept = 0;

  /// Called in every round while there is a channel.
  virtual void poll(Completions& completions) noexcept = 0;

  /// For events that take a system call to find. Called every few milliseconds, after each sleep,
  /// and in every round while a channel refuses its first packet.
  virtual void service(Completions& /*completions*/) noexcept {}

  /// After arm() has allowed a sleep, readable when poll() or service() has work. -1 if none.
  [[nodiscard]] virtual int descriptor() const noexcept = 0;
  virtual Rest arm() noexcept = 0;

  Traits traits;
};

/// What the user asked for. A name that is not empty must be met, or the open fails, naming what
/// there is instead.
struct Wishes {
  std::string provider;
  std::string device;
  std::span<const Interface> interfaces;  ///< Best first. Only the one named, if one was.
  bool interface_named;
  uint64_t resend_after_ns;
  size_t (*nearest)(std::span<const std::string> devices);  ///< As numa::nearest_nic.
  Counters* counters;                                       ///< Outlives the device.
};

/// A plug-in, lib/millpond/NAME.so, exports one of these as `mpnd_plugin`.
struct Plugin {
  const char* version;  ///< MILLPOND_VERSION: it must be the library's own.
  std::unique_ptr<Device> (*open)(const Wishes& wishes);
};

}  // namespace mpnd::net
