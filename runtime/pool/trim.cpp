#include "runtime/pool/trim.hpp"

#include <memory>
#include <vector>

namespace mpnd {
namespace {

/// Whether the words show a chunk with no object held. Spares the depot a vain emptying.
bool has_idle_chunk(const Storage& storage, const Chunks& chunks, uint32_t count) {
  for (uint32_t number = 0; number < count; ++number) {
    const std::optional<mpnd_chunk> chunk = chunks.find(number);
    if (!chunk) continue;
    size_t free = 0;
    while (free < chunk->objects && !storage.is_held(chunk->first_index + free)) {
      ++free;
    }
    if (free == chunk->objects) return true;
  }
  return false;
}

}  // namespace

size_t trim_depot(const Storage& storage, Chunks& chunks, Depots& depots, Home home) {
  const size_t extent = storage.extent();
  const uint32_t chunk_count = chunks.chunk_of(extent - 1) + 1;
  if (depots.empty(home) || !has_idle_chunk(storage, chunks, chunk_count)) return 0;

  // All memory is allocated first, so that running out of it loses no object.
  const auto taken = std::make_unique_for_overwrite<Index[]>(extent + Magazines::kLargest);
  std::vector<uint32_t> taken_of(chunk_count);
  const auto is_whole = [&](uint32_t chunk) {
    return chunk < chunk_count && taken_of[chunk] == chunks.objects_in(chunk);
  };

  const Depots::Move move(depots, home);
  Index* end = taken.get();
  for (uint32_t count = 1; count > 0 && end < &taken[extent]; end += count) {
    count = depots.take(home, end);
  }
  for (const Index index : std::span(taken.get(), end)) {
    if (index < extent) ++taken_of[chunks.chunk_of(index)];
  }
  end = std::remove_if(taken.get(), end,
                       [&](Index index) { return is_whole(chunks.chunk_of(index)); });
  depots.give(home, taken.get(), end - taken.get());

  size_t bytes = 0;
  for (uint32_t chunk = chunk_count; chunk-- > 0;) {
    if (is_whole(chunk)) bytes += chunks.remove(chunk);
  }
  return bytes;
}

}  // namespace mpnd
