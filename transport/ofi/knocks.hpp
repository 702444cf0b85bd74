// Keeps two ends from connecting at once. If they do, the TCP provider (1.17 to 2.6) can take the
// second call for one from a new process, and close the first with messages in it.
//
// So the end that leads knocks: it sends the other's token. The other sends nothing until then.
#pragma once

#include <cstring>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "transport/ofi/domain.hpp"

namespace mpnd::ofi {

/// Each channel is known here by its own token.
class Knocks {
 public:
  /// From the start, since the knock may come before the peer's greeting.
  void await(uint64_t token) { awaited_.insert(token); }

  void lead(uint64_t token, fi_addr_t peer, uint64_t peer_token) {
    if (!awaited_.contains(token)) return;
    owed_[token] = {peer, peer_token};
    awaited_.erase(token);
  }

  void forget(uint64_t token) noexcept {
    awaited_.erase(token);
    owed_.erase(token);
  }

  [[nodiscard]] bool holds_back(uint64_t token) const noexcept {
    return (!awaited_.empty() && awaited_.contains(token)) ||
           (!owed_.empty() && owed_.contains(token));
  }

  /// Sends those that the provider will take. Trying one is what makes it connect.
  void send(fid_ep& endpoint) noexcept {
    if (owed_.empty()) return;
    const LeakyCall leaky;
    std::erase_if(owed_, [&](const auto& entry) {
      const auto& [peer, peer_token] = entry.second;
      return fi_inject(&endpoint, &peer_token, sizeof peer_token, peer) == 0;
    });
  }

  /// No packet is as short as a knock.
  void hear(std::span<const std::byte> message) noexcept {
    uint64_t token = 0;
    if (message.size() != sizeof token) return;
    std::memcpy(&token, message.data(), sizeof token);
    awaited_.erase(token);
  }

 private:
  std::unordered_set<uint64_t> awaited_;
  std::unordered_map<uint64_t, std::pair<fi_addr_t, uint64_t>> owed_;
};

}  // namespace mpnd::ofi
