// The pool beside other pools and beside mallocs, with objects of 256 bytes.
#include <millpond/pool.hpp>

#include "bench/pool/loops.hpp"

namespace bench::pool {
namespace {

struct Ours {
  struct Thread {};
  mpnd_pool pool;

  [[nodiscard]] void* get() const {
    void* object;
    millpond::check(mpnd_pool_get(pool, &object));
    return object;
  }
  void put(void* object) const { millpond::check(mpnd_pool_put(pool, object)); }
};

/// Fresh pools for each case, so that none inherits the order in which another left the objects.
void compare(const Run& run, const Case& what, const std::function<Loop(const Entrant&)>& loop_of) {
  const auto pool = std::make_shared<millpond::RawPool>(kObjectSize);
  std::vector entrants{enter("millpond", Ours{pool->handle()}, pool)};
#ifdef WITH_UCX
  add_ucx(run, entrants);
#else
  run.note("UCX is left out: it was not found");
#endif
#ifdef WITH_DPDK
  add_dpdk(run, entrants);
#else
  run.note("DPDK is left out: it was not found");
#endif
  add_mallocs(run, entrants);

  std::vector<Contender> contenders;
  for (const Entrant& entrant : entrants) {
    if (Loop loop = loop_of(entrant)) contenders.push_back({entrant.name, std::move(loop)});
  }
  run.compare(what, contenders);
}

void singles(const Run& run) {
  compare(run, {.size = kObjectSize, .two_cpus = false}, &Entrant::single);
}

void bursts(const Run& run) {
  for (const uint64_t size : run.sizes({32, kLargestBurst})) {
    if (size == 0 || size > kLargestBurst) throw std::invalid_argument("a burst is from 1 to 4096");
    compare(run, {.size = size, .work = static_cast<double>(size), .two_cpus = false},
            [size](const Entrant& entrant) -> Loop {
              return [&entrant, size](uint64_t count) { return entrant.burst(count, size); };
            });
  }
}

void handoffs(const Run& run) {
  compare(run, {.size = kObjectSize, .work = kHandoffBatch}, &Entrant::handoff);
}

}  // namespace
}  // namespace bench::pool

int main(int argc, char** argv) {
  using namespace bench::pool;
  return bench::main(argc, argv,
                     {{"pool.single", singles},
                      {"pool.burst", bursts},
                      {"pool.handoff", handoffs},
                      {"pool.memory", memory}});
}
