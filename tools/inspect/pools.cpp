#include "tools/inspect/inspector.hpp"

namespace mpnd {

Inspector::Json Inspector::pools() const {
  std::map<const Storage*, const Pool*> shared;
  for (const PoolTable* table : process_.roots<PoolTable>(kPoolsBeacon)) {
    for (const Pool* pool : objects_in(table)) shared[&pool->storage_] = pool;
  }
  Json pools = Json::array();
  for (const auto* first : process_.roots<const Storage*>(kStoragesBeacon)) {
    for (const Storage* next = *process_.read(first); next != nullptr;) {
      if (pools.size() == kLongestList) throw Changed();
      const Image storage = process_.read(next);
      pools.push_back(describe(*storage, shared[next]));
      next = storage->next_;
    }
  }
  std::reverse(pools.begin(), pools.end());  // Oldest first.
  return pools;
}

/// `pool` is the address of the storage's owner, or null for an endpoint's own pool.
Inspector::Json Inspector::describe(const Storage& storage, const Pool* pool) const {
  const Layout& layout = storage.layout();
  if (layout.chunk_objects == 0) throw Changed();
  // Nothing counts gets, but each moves an object's generation on from the pool's seed.
  const Generations& generations = storage.generations();
  const uint64_t first_handle = generations.handle(0, storage.seed_ & ~Generations::kStep);
  uint64_t gets = 0;
  size_t held = 0;
  std::map<size_t, size_t> held_by_chunk;
  for_each_block(storage, [&](size_t index, const auto& words) {
    for (const Image<uint64_t>& word : words) {
      const size_t chunk = index++ / layout.chunk_objects;
      if (*word == 0) continue;  // It has not been introduced.
      gets += ((generations.handle(0, *word) - first_handle) / generations.after(0) + 1) / 2;
      if (!Generations::is_held(*word)) continue;
      ++held;
      ++held_by_chunk[chunk];
    }
  });
  Json json{{"purpose", process_.text(storage.purpose().data())},
            {"object_size", layout.object_size},
            {"objects", storage.introduced_.load()},
            {"held", held},
            {"max_objects", layout.max_objects},
            {"committed_bytes", storage.introduced_bytes_.load()},
            {"gets", gets},
            {"cache_hits", nullptr},
            {"nodes", Json::array()}};
  if (pool == nullptr) return json;
  const Image image = process_.read(pool);
  json["cache_hits"] = cache_hits(*image, gets);
  json["nodes"] = by_node(*image, held_by_chunk);
  return json;
}

uint64_t Inspector::cache_hits(const Pool& pool, uint64_t gets) const {
  if (pool.seats_ == nullptr) return 0;
  size_t seats = 0;
  for (const Seat* next = pool.seats_; next != nullptr;) {
    if (++seats == kLongestList) throw Changed();
    const Image seat = process_.read(next);
    gets -= std::min(gets, seat->slow_gets);
    next = seat->next;
  }
  return gets;
}

Inspector::Json Inspector::by_node(const Pool& pool, const std::map<size_t, size_t>& held) const {
  const Layout& layout = pool.storage_.layout();
  const auto nodes = process_.read(pool.homes_.nodes_.data(), pool.homes_.nodes_.size());
  const auto chunks =
      process_.read(pool.chunks_.records_.data<const Chunks::Record>(), pool.chunks_.used_);
  std::vector<std::pair<size_t, size_t>> sums(nodes.size());
  for (size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    if (chunks[chunk]->state != Chunks::State::kPresent) continue;
    const auto home = size_t(chunks[chunk]->home.load());
    if (home >= nodes.size()) throw Changed();
    sums[home].first += layout.objects_in(chunk);
    sums[home].second += held.contains(chunk) ? held.at(chunk) : 0;
  }
  Json json = Json::array();
  for (size_t home = 0; home < nodes.size(); ++home) {
    if (sums[home].first == 0) continue;
    json.push_back(
        {{"node", *nodes[home]}, {"objects", sums[home].first}, {"held", sums[home].second}});
  }
  return json;
}

}  // namespace mpnd
