#include "messaging/matching/unexpected.hpp"

#include <algorithm>

namespace mpnd {

Unexpected* UnexpectedQueue::find(const Pattern& pattern) {
  if (empty() || pattern.matches(oldest().peer, oldest().tag)) return empty() ? nullptr : &oldest();
  const bool up_to_date = !masks_.empty() && masks_.back().mask == pattern.mask() &&
                          masks_.back().last_indexed == &messages_.back();
  return up_to_date ? look_up(pattern) : search(pattern);
}

Unexpected* UnexpectedQueue::look_up(const Pattern& pattern) noexcept {
  const auto* entry = static_cast<IndexEntry*>(index_.oldest(pattern));
  return entry != nullptr ? entry->message : nullptr;
}

[[gnu::noinline]] Unexpected* UnexpectedQueue::search(const Pattern& pattern) {
  size_t scanned = 0;
  for (Unexpected& message : messages_) {
    if (pattern.matches(message.peer, message.tag)) return &message;
    ++scanned;
    if (scanned == kShortScan && index_under(pattern.mask())) {
      return look_up(pattern);
    }
  }
  return nullptr;
}

/// Returns whether the index had room for every message.
[[gnu::flatten]] bool UnexpectedQueue::index_under(Mask mask) {
  auto use = std::ranges::find(masks_, mask, &MaskInUse::mask);
  if (use == masks_.end()) {
    if (masks_.size() == kMostMasks) drop_index();
    use = masks_.insert(masks_.end(), {mask, nullptr});
  }
  for (auto at = messages_.after(use->last_indexed); at != messages_.end(); ++at) {
    Unexpected& message = *at;
    index_.reserve();
    const auto [entry, handle] = entries_.get();
    if (entry == nullptr) {
      // Masks that are no longer searched may be what fills it.
      if (masks_.size() > 1) drop_index();
      return false;
    }
    entry->pattern = Pattern::matching(mask, message.peer, message.tag);
    entry->message = &message;
    entry->sibling = std::exchange(message.entries, entry);
    entry->handle = handle;
    index_.push(*entry);
    use->last_indexed = &message;
  }
  return true;
}

void UnexpectedQueue::remove(Unexpected& message) noexcept {
  if (message.entries != nullptr) {
    unindex(message);
    Unexpected* const previous = messages_.before(message);
    for (MaskInUse& use : masks_) {
      if (use.last_indexed == &message) use.last_indexed = previous;
    }
    if (previous == nullptr) {
      std::erase_if(masks_, [](const MaskInUse& use) { return use.last_indexed == nullptr; });
    }
  }
  message.unlink();
}

void UnexpectedQueue::unindex(Unexpected& message) noexcept {
  while (IndexEntry* entry = message.entries) {
    message.entries = entry->sibling;
    index_.remove(*entry);
    entries_.put(entry->handle);
  }
}

void UnexpectedQueue::drop_index() noexcept {
  for (Unexpected& message : messages_) unindex(message);
  masks_.clear();
}

}  // namespace mpnd
