#include "runtime/buffers/large_buffers.hpp"

#include <algorithm>
#include <iterator>
#include <millpond/error.hpp>

#include "numa/topology.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {

std::byte* LargeBuffers::get(size_t size) {
  if (std::byte* buffer = reuse(size)) return buffer;
  Extents fresh;
  try {
    fresh.emplace_back(arena_, size);
  } catch (const millpond::Error&) {
    if (trim() == 0) throw;
    fresh.emplace_back(arena_, size);
  }
  const std::scoped_lock lock(mutex_);
  return hold(fresh, fresh.begin());
}

std::byte* LargeBuffers::reuse(size_t size) {
  const numa::Node node = numa::Topology::system().current_node();
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(idle_, [&](const Extent& extent) {
    const size_t capacity = extent.chunk.bytes().size();
    return extent.chunk.node() == node && size <= capacity &&
           capacity - size <= size / 4 + page_size();
  });
  return found != idle_.end() ? hold(idle_, found) : nullptr;
}

std::byte* LargeBuffers::hold(Extents& from, Extents::iterator extent) {
  std::byte* buffer = extent->chunk.bytes().data();
  held_at_.emplace(buffer, extent);
  held_.splice(held_.begin(), from, extent);
  return buffer;
}

mpnd_status LargeBuffers::put(void* buffer) noexcept {
  Extents evicted;  // Destroyed after the lock is released.
  const std::scoped_lock lock(mutex_);
  const auto found = held_at_.find(buffer);
  if (found == held_at_.end()) {
    const bool idle = std::ranges::any_of(
        idle_, [&](const Extent& extent) { return extent.chunk.bytes().data() == buffer; });
    return idle ? fail(MPND_ERR_NOT_HELD, "the buffer at {} was already put", buffer)
                : fail(MPND_ERR_FOREIGN, "{} is not the start of a message buffer", buffer);
  }
  idle_.splice(idle_.begin(), held_, found->second);
  held_at_.erase(found);
  if (idle_.size() > kMostIdle) evicted.splice(evicted.begin(), idle_, std::prev(idle_.end()));
  return MPND_OK;
}

size_t LargeBuffers::held_capacity(const void* buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto found = held_at_.find(buffer);
  return found != held_at_.end() ? found->second->chunk.bytes().size() : 0;
}

size_t LargeBuffers::trim() noexcept {
  Extents evicted;
  {
    const std::scoped_lock lock(mutex_);
    evicted.swap(idle_);
  }
  size_t bytes = 0;
  for (const Extent& extent : evicted) bytes += extent.chunk.bytes().size();
  return bytes;
}

}  // namespace mpnd
