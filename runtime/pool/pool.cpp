#include "runtime/pool/pool.hpp"

#include <chrono>

#include <thread>
#include <utility>

#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"
#include "runtime/pool/trim.hpp"

namespace mpnd {
namespace {

/// A thread caches up to two. Smaller for large objects and small pools, so that little lies idle.
uint32_t magazine_size_for(const Layout& layout) {
  constexpr size_t kBytes = 128 << 10;
  constexpr size_t kFewestInPool = 16;
  return std::bit_floor(
      std::clamp<size_t>(std::min(kBytes / layout.stride, layout.max_objects / kFewestInPool), 2,
                         Magazines::kLargest));
}

Caches caches_of(const Seat* seat) { return seat != nullptr ? seat->caches() : Caches(); }

}  // namespace

Pool::Pool(size_t object_size, const mpnd_pool_attributes& attributes, const Settings& settings,
           const numa::Topology& topology)
    : attributes_(attributes),
      homes_(topology, settings.numa != 0 && (attributes.flags & MPND_POOL_DEVICE_MEMORY) == 0),
      storage_(Layout::of(object_size, attributes), attributes, settings),
      checking_(settings.pool_check != 0),
      owners_((attributes.flags & MPND_POOL_NO_CACHES) == 0 && !checking_ &&
                      !storage_.annotations().active() && join_barriers(BarrierScope::kProcess)
                  ? Fence::kLight
                  : Fence::kFull),
      chunks_(storage_, homes_, attributes, magazine_size_for(storage_.layout())),
      depots_(homes_.size(), storage_.generations(), chunks_.magazines()),
      supply_(*this, depots_, owners_, storage_.layout().max_objects) {}

Pool::~Pool() {
  if ((attributes_.flags & MPND_POOL_NO_LEAK_REPORT) == 0) report_leaks();
  for (Seat* seat = seats_; seat != nullptr;) std::exchange(seat, seat->next)->release(Seat::kPool);
}

void Pool::report_leaks() const noexcept {
  const mpnd_pool_stats stats = storage_.stats();
  if (stats.held_objects == 0) return;
  Index first = 0;
  while (!storage_.is_held(first)) ++first;
  log(LogLevel::kWarn,
      "pool \"{}\" was destroyed with {} of its objects ({} bytes) still held, the first at {}",
      storage_.purpose().c_str(), stats.held_objects, stats.held_bytes,
      static_cast<void*>(storage_.addresses().object(first)));
}

Seat* Pool::seat() noexcept {
  if (Lane* lane = current_lane(handle_)) {
    refresh(*lane);
    return lane->seat;
  }
  if ((attributes_.flags & MPND_POOL_NO_CACHES) != 0) return nullptr;
  try {
    reserve_lane(handle_ % kMostPools);
    Seat& seat = take_seat();
    move_to(seat, homes_.current());
    return &seat;
  } catch (const std::exception&) {
    return nullptr;
  }
}

Seat& Pool::take_seat() {
  for (Seat* seat = seats_; seat != nullptr; seat = seat->next) {
    if (seat->adopt()) return *seat;
  }
  auto* seat = new Seat(handle_, homes_.size());
  for (Cache* cache : seat->caches()) {
    Lane& lane = seat->lane(cache->home());
    lane.key = owners_ == Fence::kLight ? handle_ : ~handle_;
    lane.pool = this;
    supply_.enlist(*cache);
  }
  storage_.count_metadata(homes_.size() * sizeof(Lane));
  seat->next = seats_;
  while (!seats_.compare_exchange_weak(seat->next, seat)) {
  }
  return *seat;
}

void Pool::refresh(Lane& lane) const noexcept {
  lane.view =
      storage_.addresses().view(storage_.generations(), lane.cache.home(), storage_.extent());
}

void Pool::move_to(Seat& seat, Home home) noexcept {
  refresh(seat.lane(home));
  install_lane(seat.lane(home));
}

void Pool::bind() noexcept {
  const Lane* lane = current_lane(handle_);
  if (lane == nullptr || lane->cache.home() == homes_.current()) return;
  move_to(*lane->seat, homes_.current());
  flush();
}

void Pool::flush() noexcept {
  const Lane* lane = current_lane(handle_);
  if (lane == nullptr) return;
  const uint32_t failures = supply_.failures();
  for (Cache* cache : lane->seat->caches()) supply_.settle(*cache);
  supply_.announce_since(failures);
}

void* Pool::hand_out(Index index) const noexcept {
  storage_.generations().advance(index);
  if (storage_.annotations().active()) storage_.annotations().got(storage_.object(index));
  return storage_.addresses().object(index);
}

mpnd_status Pool::exhausted() const noexcept {
  return fail(MPND_ERR_EMPTY, "pool \"{}\" has too few free objects, and is at its maximum of {}",
              storage_.purpose().c_str(), storage_.layout().max_objects);
}

mpnd_status Pool::get(void*& object) {
  object = nullptr;
  Seat* own = seat();
  const Home home = homes_.current();
  if (own != nullptr && homes_.size() > 1) move_to(*own, home);
  const std::optional<Index> index = supply_.get(caches_of(own), homes_.by_distance(home));
  if (!index) return exhausted();
  if (own != nullptr) ++own->slow_gets;
  object = hand_out(*index);
  return MPND_OK;
}

void Pool::undo_gets(std::span<void*> objects, uint32_t failures) noexcept {
  const Generations& generations = storage_.generations();
  for (void*& object : objects) {
    const IndexSlot index = storage_.addresses().index_at(std::exchange(object, nullptr));
    storage_.annotations().put(storage_.object(index));
    supply_.give(Generations::home(generations.advance(index)), {&index, 1});
  }
  supply_.announce_since(failures);
}

mpnd_status Pool::check_held(const void* object, Index& index, uint64_t& word) const noexcept {
  const size_t position = storage_.addresses().index_at(object);
  if (position >= storage_.extent()) [[unlikely]] {
    const bool inside = storage_.addresses().index_around(object) < storage_.extent();
    return fail(MPND_ERR_FOREIGN, "{} is {} object of pool \"{}\"", object,
                inside ? "inside, not at the start of, an" : "not an", storage_.purpose().c_str());
  }
  index = position;
  word = storage_.generations().word(index);
  return Generations::is_held(word) ? MPND_OK : not_held(object);
}

mpnd_status Pool::not_held(const void* object) const noexcept {
  return fail(MPND_ERR_NOT_HELD, "the object at {} of pool \"{}\" is already free", object,
              storage_.purpose().c_str());
}

mpnd_status Pool::put(void* object) noexcept {
  Index index = 0;
  uint64_t word = 0;
  if (const mpnd_status status = check_held(object, index, word); status != MPND_OK) return status;
  if (!checking_) {
    storage_.generations().advance(index);
  } else if (!storage_.generations().advance_alone(index, word)) {
    return not_held(object);
  }
  if (storage_.annotations().active()) storage_.annotations().put(storage_.object(index));
  supply_.put(caches_of(seat()), Generations::home(word), index);
  return MPND_OK;
}

mpnd_status Pool::describe(const void* address, mpnd_object_info& info) const noexcept {
  const size_t index = storage_.addresses().index_around(address);
  const std::optional<mpnd_chunk> chunk =
      index < storage_.extent() ? chunks_.find(chunks_.chunk_of(index)) : std::nullopt;
  if (!chunk) {
    return fail(MPND_ERR_FOREIGN, "{} is in no chunk of pool \"{}\"", address,
                storage_.purpose().c_str());
  }
  const Generations& generations = storage_.generations();
  const uint64_t word = generations.word(index);
  info = {.pool = reinterpret_cast<mpnd_pool>(handle_),
          .object = storage_.addresses().object(index),
          .object_size = storage_.layout().object_size,
          .index = index,
          .handle = Generations::is_held(word) ? generations.handle(index, word) : 0,
          .node = chunk->node,
          .cookie = chunk->cookie};
  return MPND_OK;
}

size_t Pool::add_chunk(Home home, bool prefault) {
  const std::optional<Chunks::Added> added = chunks_.add(home, prefault);
  if (!added) return 0;
  if (added->is_new) depots_.add_magazines(home, added->first, added->end);
  // From the end, so that objects are handed out in the order of their addresses.
  IndexSlot indices[Magazines::kLargest];
  for (Index end = added->end; end > added->first;) {
    const uint32_t count = std::min(end - added->first, depots_.magazine_size());
    for (uint32_t at = 0; at < count; ++at) indices[at] = --end;
    supply_.give(home, {indices, count});
  }
  return added->end - added->first;
}

void Pool::prefault(size_t objects) {
  const Home home = homes_.current();
  for (size_t added = 0; added < objects && can_grow(); supply_.announce()) {
    const Depots::Move move(depots_, home);
    added += add_chunk(home, /*prefault=*/true);
  }
}

size_t Pool::trim() {
  const size_t extent = storage_.extent();
  if (extent == 0) return 0;
  const uint32_t failures = supply_.failures();
  const Lane* lane = current_lane(handle_);
  supply_.take_back(caches_of(lane != nullptr ? lane->seat : nullptr));
  size_t bytes = 0;
  for (const Home home : homes_.by_distance(Home{0})) {
    bytes += trim_depot(storage_, chunks_, depots_, home);
  }
  supply_.announce_since(failures);
  return bytes;
}

bool Pool::pause(unsigned round) noexcept {
  // A tenth of a second in all: many time slices, for a thread that was merely preempted.
  constexpr unsigned kYields = 32;
  constexpr unsigned kNaps = 400;
  if (round < kYields) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return round < kYields + kNaps;
}

void Pool::non_empty() noexcept {
  if (attributes_.non_empty != nullptr) attributes_.non_empty(attributes_.context);
}

}  // namespace mpnd
