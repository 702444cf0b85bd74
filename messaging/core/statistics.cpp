#include "messaging/core/statistics.hpp"

#include <fmt/format.h>
#include <millpond/endpoint.h>

#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

struct Row {
  const char* name;
  uint64_t Statistics::* field;
};

#define ROW(field) \
  Row { #field, &Statistics::field }
constexpr std::array kRows{
    ROW(messages_sent),   ROW(bytes_sent),          ROW(messages_received),
    ROW(bytes_received),  ROW(unexpected_bytes),    ROW(unexpected_peak),
    ROW(offers_sent),     ROW(batches_sent),        ROW(bytes_streamed),
    ROW(bytes_fetched),   ROW(bytes_copied_direct), ROW(loans_made),
    ROW(loaned_bytes),    ROW(mapped_accesses),     ROW(sleeps),
    ROW(peers_connected), ROW(peers_lost),          ROW(network_messages_sent),
    ROW(packets_sent),    ROW(doorbells),           ROW(signalled_posts),
    ROW(registrations),   ROW(bytes_read_remotely), ROW(bytes_written_remotely),
    ROW(receive_memory)};
#undef ROW
static_assert(kRows.size() * sizeof(uint64_t) == sizeof(Statistics));

}  // namespace

uint64_t Statistics::named(std::string_view name) const {
  for (const Row& row : kRows) {
    if (name == row.name) return this->*row.field;
  }
  raise(MPND_ERR_ARGUMENT, "there is no statistic \"{}\"; mpnd_statistic_name lists them", name);
}

void Statistics::print() const {
  std::string line;
  for (const Row& row : kRows) line += fmt::format(" {}={}", row.name, this->*row.field);
  print_line("stats", std::string_view(line).substr(1));
}

}  // namespace mpnd

const char* mpnd_statistic_name(size_t index) {
  return index < mpnd::kRows.size() ? mpnd::kRows[index].name : nullptr;
}
