// A libfabric domain with reliable datagram endpoints.
//
// Packets and the peers' transfers use one endpoint. Our own transfers use a second, because the
// only way to stop a read from landing in memory that we have given back is to close its endpoint.
#pragma once

#include <rdma/fi_endpoint.h>

#include "transport/net/device.hpp"
#include "transport/ofi/completion_queue.hpp"

namespace mpnd::ofi {

class OfiChannel;

class OfiDevice final : public net::Device {
 public:
  OfiDevice(const fi_info& info, net::Counters& counters);

  std::unique_ptr<net::Registration> enrol(std::span<std::byte> memory, unsigned rights) override;
  std::unique_ptr<net::Channel> open(uint64_t token) override;
  size_t receive(std::span<const net::Work> buffers) noexcept override;
  void poll(net::Completions& completions) noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return queue_.descriptor(); }
  Rest arm() noexcept override { return done_.empty() ? queue_.arm() : Rest::kNone; }

 private:
  friend OfiChannel;

  /// The context of one piece of work.
  struct Operation {
    enum Kind : uint8_t { kSend, kReceive, kTransfer };

    fi_context2 scratch;  ///< The provider's.
    Kind kind;
    uint32_t id;
    OfiChannel* channel;  ///< While it is under way, and the channel lives.
  };

  [[nodiscard]] Owned<fid_ep> open_endpoint() const;
  /// Null if it cannot be opened.
  fid_ep* mover() noexcept;
  /// Ends every transfer. Those of other channels than `going` fail.
  void stop_transfers(const OfiChannel& going) noexcept;

  Owned<fi_info> info_;
  net::Counters& counters_;
  std::array<std::vector<Operation>, 3> operations_;  ///< By kind, then by id.
  std::vector<Completion> done_;                      ///< Not yet reported.
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> addresses_;
  CompletionQueue queue_;
  Owned<fid_ep> endpoint_;
  Owned<fid_ep> mover_;
  net::Card card_{};
};

}  // namespace mpnd::ofi
