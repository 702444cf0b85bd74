#include "tools/measure/cpus.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <fstream>
#include <span>
#include <string>
#include <system_error>

namespace measure {
namespace {

/// Room for 16384 CPUs: the kernel refuses a mask that is smaller than its own.
using CpuMask = std::array<cpu_set_t, 16>;

std::string hyperthreads_of(unsigned cpu) {
  std::string list = std::to_string(cpu);
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
      list;
  return list;
}

std::array<unsigned, 2> choose_cpus() {
  CpuMask allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot list the allowed CPUs");
  }
  std::array<unsigned, 2> chosen{};
  for (unsigned cpu = 0, seen = 0; cpu < sizeof allowed * 8; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof allowed, allowed.data())) continue;
    if (seen++ == 0) chosen[0] = cpu;
    chosen[1] = cpu;
    if (hyperthreads_of(cpu) != hyperthreads_of(chosen[0])) break;
  }
  return chosen;
}

void confine_to(std::span<const unsigned> some) {
  CpuMask mask{};
  for (const unsigned cpu : some) CPU_SET_S(cpu, sizeof mask, mask.data());
  if (sched_setaffinity(0, sizeof mask, mask.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot pin a thread");
  }
}

}  // namespace

const std::array<unsigned, 2>& cpus() {
  static const std::array<unsigned, 2> chosen = choose_cpus();
  return chosen;
}

void pin(unsigned index) { confine_to({&cpus()[index % 2], 1}); }

void unpin() { confine_to(cpus()); }

}  // namespace measure
