#include "messaging/core/statistics.hpp"

#include <fmt/format.h>
#include <millpond/endpoint.h>

#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

uint64_t Statistics::named(std::string_view name) const {
  for (const Statistic& row : kStatistics) {
    if (name == row.name) return this->*row.field;
  }
  raise(MPND_ERR_ARGUMENT, "there is no statistic \"{}\"; mpnd_statistic_name lists them", name);
}

void Statistics::print() const {
  std::string line;
  for (const Statistic& row : kStatistics)
    line += fmt::format(" {}={}", row.name, this->*row.field);
  print_line("stats", std::string_view(line).substr(1));
}

}  // namespace mpnd

const char* mpnd_statistic_name(size_t index) {
  return index < mpnd::kStatistics.size() ? mpnd::kStatistics[index].name : nullptr;
}
