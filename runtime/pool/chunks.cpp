#include "runtime/pool/chunks.hpp"

#include <sys/mman.h>

#include "runtime/base/hook.hpp"
#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

std::span<std::byte> bytes_of(const mpnd_chunk& chunk) {
  return {static_cast<std::byte*>(chunk.start), chunk.bytes};
}

/// Changes no byte.
void fault_in(std::span<std::byte> bytes) {
  if (uninterrupted([&] { return madvise(bytes.data(), bytes.size(), MADV_POPULATE_WRITE); }) ==
      0) {
    return;
  }
  if (errno != EINVAL) raise_errno(fmt::format("faulting in {} bytes of a pool", bytes.size()));
  for (size_t at = 0; at < bytes.size(); at += page_size()) {  // Before Linux 5.14.
    volatile std::byte& first = bytes[at];
    first = std::byte{first};
  }
}

}  // namespace

Chunks::Chunks(Storage& storage, const Homes& homes, const mpnd_pool_attributes& attributes,
               uint32_t magazine_size)
    : storage_(storage),
      homes_(homes),
      attributes_(attributes),
      magazine_size_(magazine_size),
      records_(storage.layout().chunks() * sizeof(Record)),
      magazine_slots_(storage.layout().max_objects * sizeof(IndexSlot)),
      magazine_links_(storage.layout().max_objects / magazine_size * sizeof(uint32_t)) {}

Chunks::~Chunks() {
  for (uint32_t chunk = 0; chunk < used_; ++chunk) {
    if (record(chunk).state == State::kPresent) remove(chunk);
  }
}

Magazines Chunks::magazines() const noexcept {
  return {magazine_size_,
          magazine_slots_.data<IndexSlot>(),
          {magazine_links_.data<Atomic<uint32_t>>()}};
}

bool Chunks::has_vacancy() const noexcept {
  return used_ < storage_.layout().chunks() || !vacant_.empty();
}

mpnd_chunk Chunks::describe(uint32_t chunk, Home home, void* cookie) const noexcept {
  const size_t first = chunk * storage_.layout().chunk_objects;
  return {.start = storage_.addresses().object(first),
          .bytes = storage_.layout().bytes_for(objects_in(chunk)),
          .first_index = first,
          .objects = objects_in(chunk),
          .node = static_cast<int>(homes_.node(home)),
          .cookie = cookie};
}

std::optional<mpnd_chunk> Chunks::find(uint32_t chunk) const noexcept {
  if (chunk >= used_ || record(chunk).state != State::kPresent) return std::nullopt;
  return describe(chunk, record(chunk).home, record(chunk).cookie);
}

/// Commits a new chunk's metadata before claiming it, so that failing to loses nothing.
std::optional<uint32_t> Chunks::claim() {
  if (const std::optional<uint32_t> chunk = vacant_.pop(links())) return chunk;
  for (uint32_t chunk = used_; chunk < storage_.layout().chunks();) {
    const size_t end = chunk * storage_.layout().chunk_objects + objects_in(chunk);
    storage_.commit_metadata(records_, (chunk + size_t{1}) * sizeof(Record));
    storage_.commit_metadata(magazine_slots_, end * sizeof(IndexSlot));
    storage_.commit_metadata(magazine_links_, end / magazine_size_ * sizeof(uint32_t));
    storage_.extend(end);
    if (used_.compare_exchange_strong(chunk, chunk + 1)) return chunk;
  }
  return std::nullopt;
}

std::optional<Chunks::Added> Chunks::add(Home home, bool prefault) {
  const std::optional<uint32_t> number = claim();
  if (!number) return std::nullopt;
  mpnd_chunk chunk = describe(*number, home, nullptr);
  try {
    furnish(chunk, home, prefault);
  } catch (...) {
    discard(chunk);
    vacant_.push(links(), *number);
    throw;
  }
  const auto first = static_cast<Index>(chunk.first_index);
  const auto end = static_cast<Index>(first + chunk.objects);
  storage_.introduce(first, end, home, bytes_of(chunk));
  record(*number).cookie = chunk.cookie;
  record(*number).home = home;
  return Added{first, end, record(*number).state.exchange(State::kPresent) == State::kUnused};
}

void Chunks::furnish(mpnd_chunk& chunk, Home home, bool prefault) const {
  const char* purpose = storage_.purpose().c_str();
  const bool on_host = (attributes_.flags & MPND_POOL_DEVICE_MEMORY) == 0;
  if (on_host && attributes_.memory == nullptr) homes_.place(bytes_of(chunk), home);
  if (attributes_.chunk_added != nullptr) {
    mpnd_chunk shown = chunk;
    check_hook(attributes_.chunk_added(attributes_.context, &shown), "chunk_added", purpose);
    chunk.cookie = shown.cookie;
  }
  size_t constructed = 0;
  try {
    if (on_host && prefault) fault_in(bytes_of(chunk));
    for (; attributes_.construct != nullptr && constructed < chunk.objects; ++constructed) {
      void* object = storage_.addresses().object(chunk.first_index + constructed);
      check_hook(attributes_.construct(attributes_.context, object), "construct", purpose);
    }
  } catch (...) {
    dismantle(chunk, constructed);
    throw;
  }
}

size_t Chunks::remove(uint32_t number) noexcept {
  const mpnd_chunk chunk = describe(number, record(number).home, record(number).cookie);
  record(number).state = State::kTrimmed;
  storage_.retire(chunk.objects, bytes_of(chunk));
  dismantle(chunk, chunk.objects);
  discard(chunk);
  vacant_.push(links(), number);
  return chunk.bytes;
}

void Chunks::dismantle(const mpnd_chunk& chunk, size_t constructed) const noexcept {
  for (size_t at = 0; attributes_.destruct != nullptr && at < constructed; ++at) {
    attributes_.destruct(attributes_.context, storage_.addresses().object(chunk.first_index + at));
  }
  if (attributes_.chunk_removed != nullptr) attributes_.chunk_removed(attributes_.context, &chunk);
}

void Chunks::discard(const mpnd_chunk& chunk) const noexcept {
  if (attributes_.memory == nullptr) madvise(chunk.start, chunk.bytes, MADV_DONTNEED);
}

}  // namespace mpnd
