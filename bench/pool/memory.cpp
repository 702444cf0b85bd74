// What ten million objects cost beyond their own bytes, and how much of it all a trim gives back.
// The figures are the kernel's count of resident memory, not the pool's own accounts.
#include <unistd.h>

#include <fstream>
#include <millpond/pool.hpp>

#include "bench/pool/loops.hpp"

namespace bench::pool {
namespace {

double resident_bytes() {
  double total = 0;
  double resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> total >> resident)) {
    throw std::runtime_error("cannot read /proc/self/statm");
  }
  return resident * getpagesize();
}

}  // namespace

void memory(const Run& run) {
  const uint64_t count = run.sizes({run.quick() ? 100'000U : 10'000'000U}).front();
  const double before = resident_bytes();
  millpond::RawPool pool(kObjectSize);
  void* last = nullptr;
  for (uint64_t made = 0; made < count; ++made) last = new (pool.get()) void*(last);
  while (last != nullptr) pool.put(std::exchange(last, *static_cast<void**>(last)));
  const double full = resident_bytes() - before;
  pool.trim();
  const double trimmed = resident_bytes() - before;

  run.report({.size = count, .unit = {"B"}, .two_cpus = false, .variant = "metadata"},
             {{"millpond", full / static_cast<double>(count) - kObjectSize}});
  run.report({.size = count, .unit = {"%", true}, .two_cpus = false, .variant = "trimmed"},
             {{"millpond", 100 * (1 - trimmed / full)}});
}

}  // namespace bench::pool
