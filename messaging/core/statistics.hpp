#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "transport/net/device.hpp"

namespace mpnd {

/// What has passed between an endpoint and one peer. A message is counted here alone.
struct Traffic {
  void count_sent(uint64_t bytes) noexcept {
    ++messages_sent;
    bytes_sent += bytes;
  }
  void count_received(uint64_t bytes, uint64_t messages = 1) noexcept {
    messages_received += messages;
    bytes_received += bytes;
  }

  uint64_t messages_sent = 0;
  uint64_t bytes_sent = 0;
  uint64_t messages_received = 0;
  uint64_t bytes_received = 0;
  const char* transport = "";
  bool over_network = false;
};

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
  uint64_t bytes_offered = 0;
  uint64_t bytes_copied_direct = 0;
  uint64_t bytes_streamed = 0;
  uint64_t bytes_fetched = 0;
  uint64_t loans_made = 0;
  uint64_t loaned_bytes = 0;
  uint64_t mapped_accesses = 0;
  uint64_t sleeps = 0;
  uint64_t peers_connected = 0;
  uint64_t peers_lost = 0;

  void add(const Traffic& traffic) noexcept {
    messages_sent += traffic.messages_sent;
    bytes_sent += traffic.bytes_sent;
    messages_received += traffic.messages_received;
    bytes_received += traffic.bytes_received;
    if (traffic.over_network) network_messages_sent += traffic.messages_sent;
  }

  /// Raises for an unknown name.
  [[nodiscard]] uint64_t named(std::string_view name) const;
  /// Every name and value on one line of standard error.
  void print() const;
};

struct Statistic {
  const char* name;
  uint64_t Statistics::* field;
};

#define ROW(field) \
  Statistic { #field, &Statistics::field }
inline constexpr std::array kStatistics{ROW(messages_sent),
                                        ROW(bytes_sent),
                                        ROW(messages_received),
                                        ROW(bytes_received),
                                        ROW(unexpected_bytes),
                                        ROW(unexpected_peak),
                                        ROW(offers_sent),
                                        ROW(bytes_offered),
                                        ROW(batches_sent),
                                        ROW(bytes_streamed),
                                        ROW(bytes_fetched),
                                        ROW(bytes_copied_direct),
                                        ROW(loans_made),
                                        ROW(loaned_bytes),
                                        ROW(mapped_accesses),
                                        ROW(sleeps),
                                        ROW(peers_connected),
                                        ROW(peers_lost),
                                        ROW(network_messages_sent),
                                        ROW(packets_sent),
                                        ROW(doorbells),
                                        ROW(signalled_posts),
                                        ROW(registrations),
                                        ROW(bytes_read_remotely),
                                        ROW(bytes_written_remotely),
                                        ROW(receive_memory)};
#undef ROW
static_assert(kStatistics.size() * sizeof(uint64_t) == sizeof(Statistics));

}  // namespace mpnd
