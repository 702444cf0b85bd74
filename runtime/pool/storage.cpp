#include "runtime/pool/storage.hpp"

#include <mutex>

#include "runtime/base/fork.hpp"
#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

// Not a std::recursive_mutex, which a forked child could not unlock.
constinit std::mutex pools_mutex;
constinit thread_local unsigned lock_depth = 0;
constinit Storage* first_storage = nullptr;
MILLPOND_BEACON(kStoragesBeacon, first_storage);

void lock_pools() {
  if (lock_depth++ == 0) pools_mutex.lock();
}

void unlock_pools() {
  if (--lock_depth == 0) pools_mutex.unlock();
}

bool wants_huge_pages(const Layout& layout, const Settings& settings) {
  return settings.huge_pages != 0 && layout.bytes_for(layout.max_objects) >= 2 * kHugePage;
}

}  // namespace

PoolsLock::PoolsLock() {
  run_around_forks<lock_pools, unlock_pools, unlock_pools>();
  lock_pools();
}

PoolsLock::~PoolsLock() { unlock_pools(); }

Storage::Storage(const Layout& layout, const mpnd_pool_attributes& attributes,
                 const Settings& settings)
    : layout_(layout),
      objects_(attributes.memory != nullptr ? 0 : layout.bytes_for(layout.max_objects),
               std::max(layout.granule, wants_huge_pages(layout, settings) ? kHugePage : 1)),
      words_(layout.max_objects * sizeof(Generations::Word)),
      annotations_({attributes.memory != nullptr ? static_cast<std::byte*>(attributes.memory)
                                                 : objects_.data(),
                    layout.bytes_for(layout.max_objects)},
                   (attributes.flags & MPND_POOL_DEVICE_MEMORY) == 0,
                   attributes.construct != nullptr),
      seed_(random_word()),
      purpose_(attributes.purpose != nullptr ? attributes.purpose : "unnamed") {
  addresses_ = {annotations_.range().data(), layout.stride};
  generations_ = {words_.data<Generations::Word>(), layout.indices};
  objects_.choose_pages(wants_huge_pages(layout, settings));
  const PoolsLock lock;
  next_ = std::exchange(first_storage, this);
}

Storage::~Storage() {
  const PoolsLock lock;
  Storage** link = &first_storage;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
}

void Storage::extend(size_t end) {
  objects_.commit(layout_.bytes_for(end));
  commit_metadata(words_, end * sizeof(Generations::Word));
  raise_to(extent_, end);
}

void Storage::introduce(Index first, Index end, Home home, std::span<std::byte> bytes) noexcept {
  for (Index index = first; index < end; ++index) generations_.introduce(index, home, seed_);
  annotations_.forbid(bytes);
  introduced_ += end - first;
  introduced_bytes_ += bytes.size();
}

void Storage::retire(size_t objects, std::span<std::byte> bytes) noexcept {
  annotations_.allow(bytes);
  introduced_ -= objects;
  introduced_bytes_ -= bytes.size();
}

mpnd_pool_stats Storage::stats() const noexcept {
  size_t held = 0;
  for (size_t index = extent(); index-- > 0;) {
    held += is_held(index) ? 1 : 0;
  }
  return {.size = sizeof(mpnd_pool_stats),
          .pools = 1,
          .max_objects = layout_.max_objects,
          .objects = introduced_,
          .held_objects = held,
          .held_bytes = held * layout_.object_size,
          .committed_bytes = introduced_bytes_,
          .reserved_bytes = range().size(),
          .metadata_bytes = metadata_bytes_};
}

mpnd_pool_stats Storage::stats_of(const char* purpose) {
  using Stats = mpnd_pool_stats;
  Stats sum{.size = sizeof sum};
  const PoolsLock lock;
  for (const Storage* storage = first_storage; storage != nullptr; storage = storage->next_) {
    if (purpose != nullptr && storage->purpose_ != purpose) continue;
    const Stats one = storage->stats();
    for (size_t Stats::* field : {&Stats::pools, &Stats::max_objects, &Stats::objects,
                                  &Stats::held_objects, &Stats::held_bytes, &Stats::committed_bytes,
                                  &Stats::reserved_bytes, &Stats::metadata_bytes}) {
      sum.*field += one.*field;
    }
  }
  return sum;
}

}  // namespace mpnd
