// A libfabric domain with reliable datagram endpoints.
#pragma once

#include <mutex>

#include "transport/net/device.hpp"
#include "transport/ofi/knocks.hpp"
#include "transport/ofi/mover.hpp"

namespace mpnd::ofi {

class OfiChannel;

class OfiDevice final : public net::Device {
 public:
  OfiDevice(const fi_info& info, net::Counters& counters);

  std::unique_ptr<net::Registration> enrol(std::span<std::byte> memory, unsigned rights) override;
  std::unique_ptr<net::Channel> open(uint64_t token) override;
  size_t receive(std::span<const net::Work> buffers) noexcept override;
  void poll(net::Completions& completions) noexcept override;
  void service(net::Completions&) noexcept override { moving_ = true; }
  [[nodiscard]] int descriptor() const noexcept override { return domain_.queue.descriptor(); }
  Rest arm() noexcept override;

 private:
  friend OfiChannel;

  /// The context of one piece of work.
  struct Operation {
    enum Kind : uint8_t { kSend, kReceive, kTransfer };

    fi_context2 scratch;  ///< The provider's.
    Kind kind;
    uint32_t id;
    OfiChannel* channel;           ///< While it is under way, and the channel lives.
    std::shared_ptr<Entry> entry;  ///< Of a send that has outlived its channel.
    const std::byte* bytes;        ///< Of a receive.
  };

  /// Opens it if need be.
  Mover& mover();
  void read_completions() noexcept;
  /// Ends every transfer. Those of other channels than `going` fail.
  void stop_transfers(const OfiChannel& going) noexcept;

  Owned<fi_info> info_;
  net::Counters& counters_;
  /// Any thread may undo a registration. The TCP provider of 1.17 and 1.18.0 looks one up without a
  /// lock, though it claims FI_THREAD_SAFE.
  std::mutex registrations_;
  Owned<fid_fabric> fabric_;
  Domain domain_;
  std::array<std::vector<Operation>, 3> operations_;  ///< By kind, then by id.
  std::vector<Completion> done_;                      ///< Not yet reported.
  Owned<fid_ep> endpoint_;                            ///< For packets, and the peers' transfers.
  Knocks knocks_;
  std::optional<Mover> mover_;
  bool moving_ = false;  ///< The mover may have work.
  net::Card card_{};
};

}  // namespace mpnd::ofi
