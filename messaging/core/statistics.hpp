#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "transport/net/device.hpp"

namespace mpnd {

/// docs/messaging.md says what each counts.
struct Statistics : net::Counters {
  uint64_t messages_sent = 0;
  uint64_t bytes_sent = 0;
  uint64_t network_messages_sent = 0;
  uint64_t messages_received = 0;
  uint64_t bytes_received = 0;
  uint64_t unexpected_bytes = 0;
  uint64_t unexpected_peak = 0;
  uint64_t offers_sent = 0;
  uint64_t bytes_copied_direct = 0;
  uint64_t bytes_streamed = 0;
  uint64_t bytes_fetched = 0;
  uint64_t loans_made = 0;
  uint64_t loaned_bytes = 0;
  uint64_t mapped_accesses = 0;
  uint64_t sleeps = 0;
  uint64_t peers_connected = 0;
  uint64_t peers_lost = 0;

  void count_sent(uint64_t bytes, bool over_network = false) noexcept {
    ++messages_sent;
    if (over_network) ++network_messages_sent;
    bytes_sent += bytes;
  }
  void count_received(uint64_t bytes, uint64_t messages = 1) noexcept {
    messages_received += messages;
    bytes_received += bytes;
  }

  /// Raises for an unknown name.
  [[nodiscard]] uint64_t named(std::string_view name) const;
  /// Every name and value on one line of standard error.
  void print() const;
};

}  // namespace mpnd
