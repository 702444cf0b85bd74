// A peer's entry in the address vector. The provider connects, if it must, on first use.
#pragma once

#include "transport/ofi/device.hpp"

namespace mpnd::ofi {

/// What a card holds.
struct Name {
  std::array<char, 32> provider;
  uint32_t format;
  uint32_t protocol;
  FabricAddress address;
};
static_assert(sizeof(Name) == sizeof(net::Card));

struct OfiRegistration final : net::Registration {
  explicit OfiRegistration(std::mutex& of_device) : mutex(of_device) {}
  ~OfiRegistration() override {
    const std::scoped_lock lock(mutex);
    region.reset();
  }

  /// What calls take as `desc`.
  static void* descriptor_of(const net::Work& work) noexcept {
    return work.memory != nullptr ? static_cast<const OfiRegistration*>(work.memory)->descriptor
                                  : nullptr;
  }

  std::mutex& mutex;
  Owned<fid_mr> region;
  void* descriptor = nullptr;
};

class OfiChannel final : public net::Channel {
 public:
  OfiChannel(OfiDevice& device, uint64_t own_token) : token(own_token), device_(device) {}
  ~OfiChannel() override;

  [[nodiscard]] net::Card card() const override { return device_.card_; }
  void connect(const net::Card& peer, uint64_t peer_token, bool leads) override;
  bool send(const net::Work& packet) noexcept override;
  bool read(const net::Work& into, Place from) noexcept override;
  bool write(const net::Work& from, Place into) noexcept override;
  bool settle() noexcept override;

  const uint64_t token;

 private:
  bool transfer(const net::Work& work, Place place, bool writes) noexcept;
  bool started(OfiDevice::Operation& operation, ssize_t result) noexcept;

  OfiDevice& device_;
  std::shared_ptr<Entry> entry_;
};

}  // namespace mpnd::ofi
