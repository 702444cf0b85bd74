#include "messaging/core/taken.hpp"

#include <bit>

#include "runtime/base/status.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {

void TakenBuffers::add(void* buffer, Entry entry) {
  const std::scoped_lock lock(mutex_);
  returned_.reserve(std::bit_ceil(returned_.size() + held_.size() + 1));
  // A buffer of our own is here already if the program put it back instead of releasing it.
  held_.insert_or_assign(buffer, entry);
}

std::optional<TakenBuffers::Entry> TakenBuffers::find(void* buffer) {
  const std::scoped_lock lock(mutex_);
  const auto found = held_.find(buffer);
  return found != held_.end() ? std::optional(found->second) : std::nullopt;
}

void TakenBuffers::forget(void* buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  held_.erase(buffer);
}

mpnd_status TakenBuffers::release(void* buffer) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto node = held_.extract(buffer);
  if (!node) {
    return fail(MPND_ERR_NOT_HELD, "{} did not come from a take on this endpoint, or was released",
                buffer);
  }
  dispose(buffer, node.mapped());
  return MPND_OK;
}

void TakenBuffers::release_all() noexcept {
  const std::scoped_lock lock(mutex_);
  for (const auto& [buffer, entry] : held_) dispose(buffer, entry);
  held_.clear();
}

void TakenBuffers::dispose(void* buffer, const Entry& entry) noexcept {
  if (entry.loan == 0) {
    put_buffer(buffer);
  } else {
    returned_.push_back(entry);
    any_returned_.store(true, std::memory_order_relaxed);
  }
}

std::optional<TakenBuffers::Entry> TakenBuffers::next_returned() noexcept {
  const std::scoped_lock lock(mutex_);
  if (returned_.empty()) return std::nullopt;
  const Entry entry = returned_.back();
  returned_.pop_back();
  any_returned_.store(!returned_.empty(), std::memory_order_relaxed);
  return entry;
}

}  // namespace mpnd
