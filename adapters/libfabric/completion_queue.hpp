// Completion queues: an event queue of ours, whose events are translated as they are read.
#pragma once

#include <array>

#include "adapters/libfabric/domain.hpp"
#include "adapters/libfabric/waitable.hpp"

namespace mpnd::provider {

/// The operation of the event that tells a target of a write with immediate data.
inline constexpr mpnd_operation kRemoteWrite = MPND_OP_USER;

class CompletionQueue final : public Object<fid_cq>, public Waitable {
 public:
  CompletionQueue(Domain& owner, fi_cq_attr& attributes, void* context);
  ~CompletionQueue();

  /// `Format` is one of the fi_cq_*entry structs.
  template <class Format>
  ssize_t read(Format* entries, size_t count);
  ssize_t read_waiting(void* entries, size_t count, int timeout);
  ssize_t read_error(fi_cq_err_entry& error);
  void signal() noexcept;

  /// Where a domain with one thread at a time can put an event that is due at once, which spares it
  /// the way through the queue. Null if there is no room. It counts only once `fill_vacancy` is
  /// called.
  mpnd_event* vacancy() noexcept { return end_ < taken_.size() ? &taken_[end_] : nullptr; }
  void fill_vacancy() noexcept { ++end_; }

  const Use<Domain> domain;
  mpnd_queue queue = nullptr;

 private:
  bool has_news() override;
  /// Whether there is an event at `next_`.
  bool refill() noexcept;

  // Events are taken in batches, and those behind a failure wait here until it has been read.
  size_t next_ = 0;
  size_t end_ = 0;
  std::array<mpnd_event, 128> taken_;
  std::atomic<bool> signalled_{false};
};

}  // namespace mpnd::provider
