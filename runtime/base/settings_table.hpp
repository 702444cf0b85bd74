// Every setting. Parsing, `millpond info` and docs/settings.md all come from this table.
#pragma once

#include <array>

#include "runtime/base/setting_value.hpp"
#include "runtime/base/settings.hpp"

namespace mpnd {

struct SettingRow {
  const char* name;
  ValueType type;
  const char* default_value;
  const char* help;
  uint64_t Settings::* number = nullptr;
  std::string Settings::* text = nullptr;
};

inline constexpr uint64_t kHourNs = 3'600'000'000'000;

inline constexpr auto kSettingRows = std::to_array<SettingRow>({
    {"MPND_LOG",
     {.kind = ValueType::kChoice, .choices = "off, warn, info, debug"},
     "warn",
     "What to print on standard error.",
     &Settings::log},
    {"MPND_STATS",
     {ValueType::kFlag},
     "off",
     "Print each endpoint's statistics when it closes, or at exit.",
     &Settings::stats},
    {"MPND_NUMA",
     {ValueType::kFlag},
     "on",
     "Place pooled memory on the NUMA node of the thread that asks for it.",
     &Settings::numa},
    {"MPND_HUGE_PAGES",
     {ValueType::kFlag},
     "on",
     "Back large pools with huge pages where the system has them.",
     &Settings::huge_pages},
    {"MPND_POOL_CHECK",
     {ValueType::kFlag},
     "off",
     "Also catch two puts of one object that race, at the cost of an atomic operation a put.",
     &Settings::pool_check},
    {"MPND_ARENA_MAX",
     {ValueType::kSize, 4 << 20, 16ULL << 40},
     "256G",
     "Address space reserved for the process's message buffers. The default shrinks to fit "
     "ulimit -v and -f.",
     &Settings::arena_max},
    {"MPND_TRANSPORTS",
     {.kind = ValueType::kList, .choices = "shm, verbs, ofi"},
     "all",
     "The transports that endpoints may use. Of the networks, the first that works is taken. "
     "Without shm, local peers go over the network too.",
     &Settings::transports},
    {"MPND_JOB_KEY",
     {ValueType::kSecret},
     "",
     "A secret that a peer must share, beside knowing our address, before it is accepted.",
     nullptr,
     &Settings::job_key},
    {"MPND_UNEXPECTED_MAX",
     {ValueType::kSize, 1 << 20, 1ULL << 40},
     "256M",
     "Memory an endpoint may spend on messages that no receive has matched yet. Past a quarter "
     "of it senders keep the data; at the cap they are told to retry.",
     &Settings::unexpected_max},
    {"MPND_REQUESTS_MAX",
     {ValueType::kCount, 64, 1 << 25},
     "16M",
     "Operations an endpoint may have under way.",
     &Settings::requests_max},
    {"MPND_LOANS_MAX",
     {ValueType::kSize, 0, 1ULL << 40},
     "256M",
     "Bytes of handed-over buffers that one peer may hold. Past it, messages are copied.",
     &Settings::loans_max},
    {"MPND_SPIN",
     {ValueType::kDuration, 0, kHourNs},
     "200us",
     "How long a wait polls before it sleeps.",
     &Settings::spin_ns},
    {"MPND_PROGRESS_THREAD",
     {ValueType::kFlag},
     "off",
     "Give each endpoint a thread that makes progress while the program computes.",
     &Settings::progress_thread},
    {"MPND_PEER_TIMEOUT",
     {ValueType::kDuration, 0, 24 * kHourNs},
     "0",
     "Count a peer as lost once it has not answered for this long. 0 means never.",
     &Settings::peer_timeout_ns},
    {"MPND_CLOSE_TIMEOUT",
     {ValueType::kDuration, 0, 24 * kHourNs},
     "10s",
     "How long closing an endpoint may wait to deliver what was sent.",
     &Settings::close_timeout_ns},
    {"MPND_SHM_RING_BUDGET",
     {ValueType::kSize, 0, 1 << 30},
     "1M",
     "Memory an endpoint spends on large rings to local peers. Later peers get the smallest ring.",
     &Settings::shm_ring_budget},
    {"MPND_SHM_DIRECT_READ",
     {ValueType::kFlag},
     "on",
     "Fetch a large message with process_vm_readv when its sender is not making progress.",
     &Settings::shm_direct_read},
    {"MPND_PROVIDER",
     {ValueType::kText},
     "",
     "The libfabric provider for the ofi transport, which naming one selects. By default, the "
     "fastest that works.",
     nullptr,
     &Settings::provider},
    {"MPND_DEVICE",
     {ValueType::kText},
     "",
     "The network device, such as mlx5_0. By default, the nearest to the thread that opens the "
     "endpoint.",
     nullptr,
     &Settings::device},
    {"MPND_INTERFACE",
     {ValueType::kText},
     "",
     "The IP interface that an endpoint listens on, such as ib0. By default, the device's own, or "
     "else the nearest that is up.",
     nullptr,
     &Settings::interface},
    {"MPND_NETWORK_TIMEOUT",
     {ValueType::kDuration, 1'000'000'000, kHourNs},
     "30s",
     "Count a peer as lost once the network has not reached its host for this long. A peer that "
     "is only busy or stopped is not.",
     &Settings::network_timeout_ns},
    {"MPND_VERBS_RESEND",
     {ValueType::kDuration, 1'000'000, 60'000'000'000},
     "1s",
     "How long an RDMA device waits for an acknowledgement before it sends again. After seven "
     "tries the peer is lost.",
     &Settings::verbs_resend_ns},
});

}  // namespace mpnd
