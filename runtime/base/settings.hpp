// The settings, typed. Their names, defaults, ranges and help are in settings_table.hpp.
#pragma once

#include <cstdint>
#include <string>

namespace mpnd {

/// The bits of Settings::transports, in the order of MPND_TRANSPORTS' choices.
enum TransportBit : uint64_t { kShmBit = 1, kVerbsBit = 2, kOfiBit = 4, kAllTransports = 7 };

struct Settings {
  uint64_t log;
  uint64_t stats;
  uint64_t numa;
  uint64_t huge_pages;
  uint64_t pool_check;
  uint64_t arena_max;
  uint64_t transports;
  std::string job_key;
  uint64_t unexpected_max;
  uint64_t requests_max;
  uint64_t loans_max;
  uint64_t spin_ns;
  uint64_t progress_thread;
  uint64_t peer_timeout_ns;
  uint64_t close_timeout_ns;
  uint64_t shm_ring_budget;
  uint64_t shm_direct_read;
  std::string provider;
  std::string device;
  std::string interface;
  uint64_t network_timeout_ns;
  uint64_t verbs_resend_ns;

  /// Whether the user chose the value, so that what it asks for must work or fail, not degrade.
  [[nodiscard]] bool chosen(uint64_t Settings::* field) const;

  uint64_t chosen_rows;
};

/// The program's overrides, then the environment, then the defaults. Raises on a bad value, and
/// warns once about each unknown MPND_* variable. For set-up paths only.
Settings read_settings();

}  // namespace mpnd
