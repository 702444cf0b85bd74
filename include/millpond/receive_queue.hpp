// Receive buffers that many peers share. See receive_queue.h.
#pragma once

#include <millpond/receive_queue.h>

#include <millpond/error.hpp>
#include <optional>
#include <span>

namespace millpond {

class ReceiveQueue {
 public:
  struct Posted {
    size_t count;        ///< Also the index of the entry that was refused, if one was.
    mpnd_status status;  ///< Why it was.
  };

  explicit ReceiveQueue(uint32_t depth, mpnd_receive_queue_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    mpnd_receive_queue created = nullptr;
    check(mpnd_receive_queue_create(depth, &attributes, &created));
    handle_.reset(created);
  }

  /// Does not throw, since the caller must learn how much of the batch was posted.
  [[nodiscard]] Posted post(std::span<const mpnd_receive_entry> entries) noexcept {
    Posted posted{};
    posted.status =
        mpnd_receive_queue_post(handle(), entries.data(), entries.size(), &posted.count);
    return posted;
  }

  /// The oldest receive, if there is one.
  [[nodiscard]] std::optional<mpnd_receive_entry> take() {
    mpnd_receive_entry entry;
    const mpnd_status status = mpnd_receive_queue_take(handle(), &entry);
    if (status == MPND_ERR_EMPTY) return std::nullopt;
    check(status);
    return entry;
  }

  /// Returns the receive's context.
  void* complete(uint32_t slot) {
    void* context = nullptr;
    check(mpnd_receive_queue_complete(handle(), slot, &context));
    return context;
  }

  [[nodiscard]] mpnd_receive_queue_info info() const {
    mpnd_receive_queue_info result{};
    check(mpnd_receive_queue_query(handle(), &result));
    return result;
  }

  [[nodiscard]] mpnd_receive_queue handle() const noexcept { return handle_.get(); }

 private:
  Owned<mpnd_receive_queue, mpnd_receive_queue_destroy> handle_;
};

}  // namespace millpond
