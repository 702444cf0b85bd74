// DPDK's mempool, inlined as its users have it, with the largest per-core cache.
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_mempool.h>
#include <rte_version.h>

#include "bench/pool/loops.hpp"

namespace bench::pool {
namespace {

struct Dpdk {
  /// A thread that DPDK does not know has no cache.
  struct Thread {
    Thread() {
      if (rte_thread_register() != 0) throw std::runtime_error("rte_thread_register failed");
    }
    Thread(const Thread&) = delete;
    ~Thread() { rte_thread_unregister(); }
  };
  rte_mempool* pool;

  [[nodiscard]] void* get() const {
    void* object = nullptr;
    if (rte_mempool_get(pool, &object) != 0) throw std::runtime_error("DPDK's pool ran out");
    return object;
  }
  void put(void* object) const { rte_mempool_put(pool, object); }
};

/// With no devices, huge pages, sockets or files, so that it needs no privilege.
bool start() {
  std::vector<std::string> words{"bench_pool",     "--no-huge",
                                 "--no-pci",       "--no-shconf",
                                 "--no-telemetry", "--log-level=*:error",
                                 "-m128",          "--lcores=0@" + std::to_string(cpus()[0])};
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  return rte_eal_init(static_cast<int>(arguments.size()), arguments.data()) >= 0;
}

}  // namespace

void add_dpdk(const Run& run, std::vector<Entrant>& entrants) {
  static const bool started = start();
  constexpr unsigned kObjects = 2 * kLargestBurst - 1;
  rte_mempool* pool = nullptr;
  if (started) {
    pool = rte_mempool_create("bench", kObjects, kObjectSize, RTE_MEMPOOL_CACHE_MAX_SIZE, 0,
                              nullptr, nullptr, nullptr, nullptr, SOCKET_ID_ANY, 0);
  }
  if (pool == nullptr) return run.note(std::string("DPDK is left out: ") + rte_strerror(rte_errno));
  run.note(rte_version());
  entrants.push_back(
      enter("dpdk", Dpdk{pool}, std::shared_ptr<rte_mempool>(pool, rte_mempool_free)));
}

}  // namespace bench::pool
