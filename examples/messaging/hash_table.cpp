// A hash table spread over all ranks, in the style of a PGAS runtime: any rank reads and updates
// any slot with one-sided operations, and the owner of the slot runs no code of ours for it.
#include <cstddef>
#include <cstdio>
#include <millpond/millpond.hpp>
#include <stdexcept>
#include <vector>

#include "job.h"

namespace {

/// Counts for keys other than 0, by open addressing. All ranks make one together.
class CountTable {
 public:
  CountTable(millpond::Endpoint& endpoint, job self, size_t slots_per_rank)
      : endpoint_(endpoint),
        slots_(slots_per_rank * self.size),
        exposure_(endpoint.expose(millpond::Region::allocate(slots_per_rank * sizeof(Slot)))),
        region_keys_(self.size) {
    constexpr uint64_t kKeyTag = 1;
    const uint64_t mine = exposure_.key();
    std::vector<millpond::Request> requests;
    for (mpnd_peer peer = 0; peer < self.size; ++peer) {
      requests.push_back(endpoint.irecv({peer, kKeyTag}, millpond::bytes_of(region_keys_[peer])));
      requests.push_back(endpoint.isend(peer, kKeyTag, millpond::bytes_of(mine)));
    }
    millpond::wait_all(requests);
  }

  void add(uint64_t key, uint64_t amount) {
    for (size_t attempt = 0; attempt < slots_; ++attempt) {
      millpond::Remote slot = slot_for(key, attempt);
      const uint64_t empty = 0;
      uint64_t owner = 0;
      endpoint_.atomic(slot, {MPND_COMPARE_SWAP, MPND_UINT64, 1, &key, &empty, &owner}).wait();
      if (owner != empty && owner != key) continue;
      slot.offset += offsetof(Slot, count);
      endpoint_.atomic(slot, {MPND_ADD, MPND_UINT64, 1, &amount}).wait();
      return;
    }
    throw std::length_error("the table is full");
  }

  /// A get is not atomic, so this is for when no rank is adding.
  uint64_t count(uint64_t key) {
    for (size_t attempt = 0; attempt < slots_; ++attempt) {
      Slot slot{};
      endpoint_.get(slot_for(key, attempt), millpond::bytes_of(slot)).wait();
      if (slot.key == key || slot.key == 0) return slot.count;
    }
    return 0;
  }

 private:
  struct Slot {
    uint64_t key;
    uint64_t count;
  };

  [[nodiscard]] millpond::Remote slot_for(uint64_t key, size_t attempt) const {
    const size_t index = ((key * key * 0x9e3779b97f4a7c15 >> 32) + attempt) % slots_;
    const auto peer = static_cast<mpnd_peer>(index % region_keys_.size());
    return {peer, region_keys_[peer], index / region_keys_.size() * sizeof(Slot)};
  }

  millpond::Endpoint& endpoint_;
  size_t slots_;
  millpond::Exposure exposure_;  ///< Holds the only reference to this rank's slots.
  std::vector<uint64_t> region_keys_;
};

/// Every rank adds to every key at once, and then checks them all. Returns how many were wrong.
uint64_t count_together(millpond::Endpoint& endpoint, job self) {
  constexpr uint64_t kKeys = 2000;
  CountTable table(endpoint, self, 2 * kKeys / self.size);
  for (uint64_t key = 1; key <= kKeys; ++key) table.add(key, key);
  job_barrier(self);

  uint64_t wrong = table.count(kKeys + 1);
  for (uint64_t key = 1; key <= kKeys; ++key) wrong += table.count(key) != key * self.size ? 1 : 0;
  if (self.rank == 0) {
    std::printf("hash table: %u ranks counted %zu keys, %zu wrongly\n", self.size, kKeys, wrong);
  }
  job_barrier(self);  // No rank may withdraw its slots while another still reads them.
  return wrong;
}

}  // namespace

int main() try {
  const job self = job_start_any(4);
  auto endpoint = millpond::Endpoint::adopt(self.endpoint);
  const uint64_t wrong = count_together(endpoint, self);
  endpoint.close();
  return job_wait() != 0 || wrong != 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
