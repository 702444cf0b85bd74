#include "runtime/buffers/slice.hpp"

#include <millpond/error.hpp>

#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

/// Larger buffers skip the threads' caches: there a few idle ones would be much memory, and a trip
/// to the depot is little beside filling one.
constexpr size_t kLargestCached = 64 << 10;

}  // namespace

Slice::Slice(Arena& arena, size_t bytes, numa::Node node, size_t buffer_size)
    : node_(node), buffer_size_(buffer_size), arena_(arena), range_(arena, bytes, bytes) {
  const uint64_t caching = buffer_size > kLargestCached ? MPND_POOL_NO_CACHES : 0;
  const mpnd_pool_attributes attributes{.size = sizeof attributes,
                                        .purpose = "message buffers",
                                        .chunk_bytes = Arena::kGranule,
                                        .flags = caching,
                                        .memory = range_.bytes().data(),
                                        .memory_bytes = bytes,
                                        .context = this,
                                        .chunk_added = add_chunk,
                                        .chunk_removed = remove_chunk};
  millpond::check(mpnd_pool_create(buffer_size, &attributes, &pool_));
}

bool Slice::holds(const void* buffer) const noexcept {
  mpnd_handle handle = 0;
  return mpnd_pool_handle(pool_, buffer, &handle) == MPND_OK;
}

int Slice::add_chunk(void* slice, mpnd_chunk* chunk) {
  return guarded([&] {
    chunk->cookie = new ArenaChunk(static_cast<Slice*>(slice)->arena_,
                                   {static_cast<std::byte*>(chunk->start), chunk->bytes},
                                   static_cast<numa::Node>(chunk->node));
    exempt_from_leak_check(chunk->cookie);
  });
}

void Slice::remove_chunk(void* /*slice*/, const mpnd_chunk* chunk) {
  delete static_cast<ArenaChunk*>(chunk->cookie);
}

}  // namespace mpnd
