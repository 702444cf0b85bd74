#include "runtime/buffers/arena.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <millpond/error.hpp>
#include <tuple>

#include "numa/topology.hpp"
#include "runtime/base/fork.hpp"
#include "runtime/base/reservation.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

constexpr uint64_t kSmallestArena = 1 << 20;

/// Of what `ulimit -v` leaves, the arena takes one part in this many. The rest is for the program,
/// and for its windows on its peers' arenas.
constexpr uint64_t kAddressSpaceShare = 4;

constinit std::mutex creation_mutex;

/// Backing a file has no such check of the kernel's own: it goes on until the OOM killer comes.
void check_machine_can_hold(size_t size) {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return;
  const uint64_t total = (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
  if (size > total) {
    raise(MPND_ERR_MEMORY, "cannot back {} bytes: the machine has {} MiB", size, total >> 20);
  }
}

}  // namespace

Arena& Arena::instance() {
  if (Arena* arena = existing()) return *arena;
  run_in_forked_children<abandon>();
  const std::scoped_lock lock(creation_mutex);
  // Release: pairs with the acquire in existing().
  if (existing() == nullptr) current_.store(create(), std::memory_order_release);
  return *existing();
}

Arena* Arena::create() {
  const Settings settings = read_settings();
  if (settings.chosen(&Settings::arena_max)) {
    try {
      return new Arena(settings.arena_max / kGranule * kGranule, settings);
    } catch (const millpond::Error& error) {
      raise(error.status(), "MPND_ARENA_MAX asks for {} KiB: {}", settings.arena_max >> 10,
            error.what());
    }
  }
  const uint64_t fitting = std::min(
      {settings.arena_max, limit_on(RLIMIT_FSIZE), address_space_left() / kAddressSpaceShare});
  // A sanitizer or a narrow address space may leave less.
  for (uint64_t size = std::max(std::bit_floor(fitting), kSmallestArena);; size /= 2) {
    try {
      return new Arena(size, settings);
    } catch (const millpond::Error&) {
      if (size == kSmallestArena) throw;
    }
  }
}

Arena::Arena(uint64_t size, const Settings& settings)
    : file_("millpond-arena", size),
      mapping_(file_.map(0, size, Access::kNone)),
      chunks_(Mapping::anonymous(size / kGranule * sizeof(ArenaChunk*))),
      place_(settings.numa != 0 && numa::Topology::system().is_numa()),
      huge_pages_(settings.huge_pages != 0),
      free_(size) {
  // A core dump reads every page of a shared mapping, which would fill all of the file's holes.
  madvise(base(), size, MADV_DONTDUMP);
}

/// In a forked child, which has not inherited the mapping. The addresses stay taken, so that
/// nothing of the child's can be mistaken for a buffer of the parent's.
void Arena::abandon() {
  std::construct_at(&creation_mutex);
  Arena* parents = existing();
  if (parents == nullptr) return;
  current_.store(nullptr, std::memory_order_relaxed);
  exempt_from_leak_check(parents);
  std::destroy_at(&parents->file_);
  std::ignore = mmap(parents->base(), parents->size(), PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

ArenaChunk* Arena::chunk_around(const void* address, size_t length) noexcept {
  const std::optional offset = offset_of(address, length);
  if (!offset) return nullptr;
  // Relaxed: whatever gave the caller its buffer came after the chunk was made.
  ArenaChunk* chunk = existing()->chunk_at(*offset).load(std::memory_order_relaxed);
  if (chunk == nullptr) return nullptr;
  const size_t start = static_cast<const std::byte*>(address) - chunk->bytes().data();
  return within(start, length, chunk->bytes().size()) ? chunk : nullptr;
}

std::atomic_ref<ArenaChunk*> Arena::chunk_at(uint64_t offset) const noexcept {
  return std::atomic_ref(reinterpret_cast<ArenaChunk**>(chunks_.data())[offset / kGranule]);
}

void Arena::index(std::span<std::byte> bytes, ArenaChunk* chunk) noexcept {
  for (size_t done = 0; done < bytes.size(); done += kGranule) {
    chunk_at(offset(bytes.data()) + done).store(chunk, std::memory_order_relaxed);
  }
}

void Arena::back(std::span<std::byte> bytes, numa::Node node) const {
  check_machine_can_hold(bytes.size());
  if (place_) {
    // The policy goes to the file. Set through our own mapping, it would also split that at every
    // change of node, until the process ran out of mappings.
    const Mapping alias = file_.map(offset(bytes.data()), bytes.size(), Access::kNone);
    numa::Topology::place({alias.data(), alias.size()}, node);
  }
  // By granules and never undone, so that neighbours merge into one of the kernel's mappings.
  if (mprotect(bytes.data(), round_up(bytes.size(), kGranule), PROT_READ | PROT_WRITE) != 0) {
    raise_errno(fmt::format("opening {} bytes of the arena", bytes.size()));
  }
  if (huge_pages_ && bytes.size() >= kHugePage) madvise(bytes.data(), bytes.size(), MADV_HUGEPAGE);
  // Populating heeds that advice and spares the faults, but needs Linux 5.14 and names no cause.
  if (madvise(bytes.data(), bytes.size(), MADV_POPULATE_WRITE) == 0) return;
  try {
    file_.back(offset(bytes.data()), bytes.size());
  } catch (...) {
    file_.discard(offset(bytes.data()), bytes.size());
    throw;
  }
}

ArenaRange::ArenaRange(Arena& arena, size_t size, size_t alignment) : arena_(arena) {
  std::optional<uint64_t> offset;
  const size_t pages = round_up(std::max<size_t>(size, 1), page_size());
  if (size <= arena.size()) {
    const std::scoped_lock lock(arena.mutex_);
    offset = arena.free_.take(round_up(pages, Arena::kGranule), alignment);
  }
  if (!offset) {
    raise(MPND_ERR_LIMIT,
          "the arena of {} MiB has no room for {} more bytes; raise MPND_ARENA_MAX, and ulimit -v "
          "and -f if they are set",
          arena.size() >> 20, size);
  }
  bytes_ = {arena.base() + *offset, pages};
}

ArenaRange::~ArenaRange() {
  if (&arena_ != Arena::existing()) return;  // The parent's, in a forked child.
  const std::scoped_lock lock(arena_.mutex_);
  // With no heap left to note the range in, its addresses are merely lost.
  guarded([&] {
    arena_.free_.give_back(arena_.offset(bytes_.data()), round_up(bytes_.size(), Arena::kGranule));
  });
}

ArenaChunk::ArenaChunk(Arena& arena, std::span<std::byte> bytes, numa::Node node)
    : Registrable(bytes), arena_(arena), node_(node) {
  arena.back(bytes, node);
  arena.index(bytes, this);
}

ArenaChunk::~ArenaChunk() {
  if (&arena_ != Arena::existing()) return;  // The parent's, in a forked child.
  deregister_all();
  arena_.index(bytes(), nullptr);
  arena_.file_.discard(arena_.offset(bytes().data()), bytes().size());
}

Extent::Extent(Arena& arena, size_t size)
    : range(arena, size, size >= kHugePage ? kHugePage : Arena::kGranule),
      chunk(arena, range.bytes(), numa::Topology::system().current_node()) {}

}  // namespace mpnd
