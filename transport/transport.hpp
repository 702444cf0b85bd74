// What messaging asks of a transport: move frames to a peer in order, reach its memory where that
// is possible, and say when it is gone. One thread at a time uses a transport and its links.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "transport/address.hpp"

namespace mpnd {

class Region;

/// A link that has room at all has room for a frame of this size.
inline constexpr size_t kFrameAlways = 4096 + 64;

/// Kinds from here up are a transport's own.
inline constexpr uint8_t kTransportFrameKinds = 128;

/// The bytes are 8-byte aligned, and the peer may be able to change them: read each field once.
struct Frame {
  uint8_t kind;
  std::span<const std::byte> bytes;
};

/// Where some memory is, in terms that the link's other end understands.
struct Place {
  uint64_t address;
  uint64_t key;  ///< 0 if the memory is out of the peer's reach.
};

/// Keeps memory within a peer's reach, until it is destroyed.
struct Pin {
  virtual ~Pin() = default;
};

/// The way to one peer. Destroying it tells the peer that we no longer touch its memory.
class Link {
 public:
  struct Traits {
    const char* transport;
    size_t eager_max;               ///< Longer messages wait for their receive.
    size_t batch_max;               ///< The size of a frame that several messages share.
    size_t append_from = SIZE_MAX;  ///< From this size, a payload is better sent where it lies.
  };

  explicit Link(const Traits& link_traits) : traits(link_traits) {}
  Link(const Link&) = delete;
  virtual ~Link() = default;

  /// Space for a frame, which commit() must follow. It may be less than `wanted`, if that exceeds
  /// kFrameAlways. Its data is null if there is no room for now.
  virtual std::span<std::byte> reserve(size_t wanted) noexcept = 0;
  /// The frame reserved ends with `payload`, which is not copied and must stay until it departs.
  virtual void append(std::span<const std::byte> /*payload*/) noexcept {}
  virtual void commit(uint8_t kind, size_t size) = 0;

  /// Sends the frames that wait to share a packet, and so brings `departed` towards `committed`.
  /// Without this call they leave at the next poll, as they do if `patient` and a packet has left
  /// since the last.
  virtual void flush(bool /*patient*/) noexcept {}

  /// Describes our memory to the peer.
  [[nodiscard]] virtual Place describe(std::span<const std::byte> /*bytes*/) const { return {}; }
  /// The same for the peer to read, perhaps only for as long as `pin` lives. `region` is the one
  /// that the bytes lie in, if known.
  virtual Place offer(std::span<const std::byte> bytes, Region* /*region*/,
                      std::unique_ptr<Pin>& /*pin*/) noexcept {
    return describe(bytes);
  }
  /// The same for every peer of this transport, with MPND_REMOTE_ `rights`, while `pin` lives.
  virtual Place expose(std::span<std::byte> /*bytes*/, uint64_t /*rights*/,
                       std::unique_ptr<Pin>& /*pin*/) noexcept {
    return {};
  }
  /// Starts a copy from the peer's memory, whose end LinkOwner::moved reports under `handle`.
  /// False if that cannot be done.
  virtual bool read(Place /*from*/, std::span<std::byte> /*into*/, Region* /*region*/,
                    uint64_t /*handle*/) noexcept {
    return false;
  }
  /// The same for a copy to the peer's memory.
  virtual bool write(std::span<const std::byte> /*from*/, Place /*into*/,
                     uint64_t /*handle*/) noexcept {
    return false;
  }
  /// Gives up all reads and writes. None is reported or touches our memory after this, and the
  /// peer's link is no longer intact().
  virtual void halt() noexcept {}

  /// Whether the peer can map a place that we described.
  [[nodiscard]] virtual bool mappable(Place /*place*/) const { return false; }
  /// The peer's memory, for as long as the link lives. Null if it cannot be mapped.
  virtual std::byte* map(Place /*place*/, size_t /*length*/) { return nullptr; }
  /// Copies from the peer's memory without its help. False if that cannot be done.
  virtual bool fetch(Place /*place*/, size_t /*offset*/, std::span<std::byte> /*into*/) {
    return false;
  }
  /// False once the peer may have reused memory that it described. Ask after reading that memory.
  [[nodiscard]] virtual bool intact() const { return true; }

  /// Settles which end does a copy that either could. The end that issues tickets numbers them
  /// from 1; each is won once, and only after all before it.
  virtual bool claim(uint64_t /*ticket*/, bool /*ours*/) { return false; }

  /// Holds on to something that the peer has mapped, even past the link's end, until it lets go.
  virtual void keep_for_peer(const std::shared_ptr<void>& /*memory*/) {}

  /// Ends all traffic. The owner hears of it as of any other loss.
  virtual void abort(mpnd_status status, std::string reason) = 0;

  const Traits traits;
  void* context = nullptr;  ///< The owner's.
  uint64_t committed = 0;   ///< Counts frames, on a link where they do not leave at once...
  uint64_t departed = 0;    ///< ...and those of them that will arrive with no further call.
};

/// The layer above, as a transport sees it.
class LinkOwner {
 public:
  /// A peer called first. The owner takes the link, or drops it to refuse.
  virtual void adopt(const Address& address, std::unique_ptr<Link> link) = 0;
  /// Comes once, after the last of the link's frames. The owner may destroy the link.
  virtual void lose(Link& link, mpnd_status status, const std::string& reason) = 0;
  /// A read or a write has ended.
  virtual void moved(Link& link, uint64_t handle, bool succeeded) noexcept = 0;

 protected:
  ~LinkOwner() = default;
};

/// How long a thread may sleep on a transport's descriptor, least first.
enum class Rest {
  kNone,   ///< There is work.
  kNap,    ///< A wake-up may be missed, so look again soon.
  kSleep,  ///< The descriptor will tell.
};

}  // namespace mpnd
