#include "adapters/libfabric/completion_queue.hpp"

#include <algorithm>
#include <cstring>

#include "adapters/libfabric/profile.hpp"

namespace mpnd::provider {
namespace {

/// The most that the library's queues hold. Only what is used takes memory.
constexpr size_t kMostEvents = 16'000'000;

uint64_t flags_of(const mpnd_event& event) noexcept {
  const uint64_t kind = (event.tag & kUntagged) != 0 ? FI_MSG : FI_TAGGED;
  const uint64_t data = (event.flags & MPND_EVENT_DATA) != 0 ? FI_REMOTE_CQ_DATA : 0;
  if (event.operation == MPND_OP_RECEIVE) return FI_RECV | kind | data;
  if (event.operation == MPND_OP_SEND) return FI_SEND | kind;
  switch (event.operation) {
    case MPND_OP_MULTI_RECEIVE:
      return event.status == MPND_OK ? FI_MULTI_RECV : FI_MULTI_RECV | FI_RECV | FI_MSG;
    case MPND_OP_GET:
      return FI_RMA | FI_READ;
    case MPND_OP_ATOMIC:
      return FI_ATOMIC | (event.buffer != nullptr ? FI_READ : FI_WRITE);
    case kRemoteWrite:
      return FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
    default:
      return FI_RMA | FI_WRITE;
  }
}

/// Each format has the fields of the one before it, and more.
template <class Format>
[[gnu::always_inline]] inline void translate(const mpnd_event& event, Format& to) noexcept {
  to.op_context = event.context;
  if constexpr (requires { to.flags; }) {
    to.flags = flags_of(event);
    // The event that gives a multi-receive's buffer back is no message.
    to.len = event.operation != MPND_OP_MULTI_RECEIVE ? event.length : 0;
  }
  if constexpr (requires { to.data; }) {
    to.buf = event.buffer;
    to.data = event.data;
  }
  if constexpr (requires { to.tag; }) to.tag = event.tag & ~kUntagged;
}

template <class Format>
ssize_t cq_read(fid_cq* queue, void* entries, size_t count) {
  return as<CompletionQueue>(queue).read(static_cast<Format*>(entries), count);
}

ssize_t cq_sread(fid_cq* queue, void* entries, size_t count, const void*, int timeout) {
  return as<CompletionQueue>(queue).read_waiting(entries, count, timeout);
}

/// Without FI_SOURCE, no entry has a source.
ssize_t with_no_sources(ssize_t count, fi_addr_t* sources) noexcept {
  if (sources != nullptr) std::fill_n(sources, count, FI_ADDR_NOTAVAIL);
  return count;
}

ssize_t cq_readfrom(fid_cq* queue, void* entries, size_t count, fi_addr_t* sources) {
  return with_no_sources(fi_cq_read(queue, entries, count), sources);
}

ssize_t cq_sreadfrom(fid_cq* queue, void* entries, size_t count, fi_addr_t* sources,
                     const void* condition, int timeout) {
  return with_no_sources(fi_cq_sread(queue, entries, count, condition, timeout), sources);
}

ssize_t cq_readerr(fid_cq* queue, fi_cq_err_entry* error, uint64_t) {
  return as<CompletionQueue>(queue).read_error(required(error));
}

int cq_signal(fid_cq* queue) noexcept {
  as<CompletionQueue>(queue).signal();
  return 0;
}

constinit fi_ops cq_fid_ops = basic_ops(entry<close_object<CompletionQueue>>, unsupported,
                                        entry<control_waitable<CompletionQueue>>);

template <class Format>
constinit fi_ops_cq cq_ops{.size = sizeof(fi_ops_cq),
                           .read = entry<cq_read<Format>>,
                           .readfrom = cq_readfrom,
                           .readerr = entry<cq_readerr>,
                           .sread = entry<cq_sread>,
                           .sreadfrom = cq_sreadfrom,
                           .signal = cq_signal,
                           .strerror = describe_error<fid_cq>};

fi_ops_cq* ops_for(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_CONTEXT:
      return &cq_ops<fi_cq_entry>;
    case FI_CQ_FORMAT_MSG:
      return &cq_ops<fi_cq_msg_entry>;
    case FI_CQ_FORMAT_DATA:
      return &cq_ops<fi_cq_data_entry>;
    case FI_CQ_FORMAT_TAGGED:
      return &cq_ops<fi_cq_tagged_entry>;
    default:
      refuse(FI_ENOSYS, "there is no such completion format");
  }
}

/// The caller's error entry is as long as its version of libfabric makes it.
void fill_later_fields(fi_cq_err_entry& error, uint32_t version) noexcept {
  if (version < FI_VERSION(1, 5) || error.err_data_size == 0) error.err_data = nullptr;
  if (version >= FI_VERSION(1, 5)) error.err_data_size = 0;
  if (version >= FI_VERSION(1, 20)) {
    const fi_addr_t source = FI_ADDR_NOTAVAIL;
    constexpr size_t kOffset = offsetof(fi_cq_err_entry, err_data_size) + sizeof(size_t);
    std::memcpy(reinterpret_cast<char*>(&error) + kOffset, &source, sizeof source);
  }
}

}  // namespace

CompletionQueue::CompletionQueue(Domain& owner, fi_cq_attr& attributes, void* context)
    : Object(FI_CLASS_CQ, cq_fid_ops, context),
      Waitable(attributes.wait_obj, owner.threaded),
      domain(owner) {
  check_flags(attributes.flags, FI_AFFINITY);
  if (attributes.format == FI_CQ_FORMAT_UNSPEC) attributes.format = FI_CQ_FORMAT_CONTEXT;
  ops = ops_for(attributes.format);
  // Hosts ask for far less room than they use, so the queue grows, by default to what fits.
  mpnd_queue_attributes made{
      .size = sizeof made, .max_capacity = kMostEvents, .single_owner = !owner.threaded};
  if (mpnd_queue_create(&made, &queue) == MPND_OK) return;
  made.max_capacity = 0;
  check(mpnd_queue_create(&made, &queue));
}

CompletionQueue::~CompletionQueue() { mpnd_queue_destroy(queue); }

bool CompletionQueue::refill() noexcept {
  if (next_ == end_) next_ = end_ = 0;
  size_t count = 0;
  if (end_ < taken_.size())
    mpnd_queue_take_many(queue, &taken_[end_], taken_.size() - end_, &count);
  end_ += count;
  return next_ != end_;
}

template <class Format>
ssize_t CompletionQueue::read(Format* entries, size_t count) {
  const std::scoped_lock lock(mutex_);
  progress();
  if (!refill()) return -FI_EAGAIN;
  const mpnd_event* events = &taken_[next_];
  if (events->status != MPND_OK) return -FI_EAVAIL;
  count = std::min(count, end_ - next_);
  size_t index = 0;
  for (; index < count && events[index].status == MPND_OK; ++index) {
    translate(events[index], entries[index]);
  }
  next_ += index;
  return static_cast<ssize_t>(index);
}

ssize_t CompletionQueue::read_waiting(void* entries, size_t count, int timeout) {
  ssize_t result = -FI_EAGAIN;
  const auto has_entry = [&] {
    const std::scoped_lock lock(mutex_);
    return refill();
  };
  wait(timeout, [&] {
    if (has_entry()) result = fi_cq_read(this, entries, count);
    return result != -FI_EAGAIN || (signalled_ && signalled_.exchange(false));
  });
  return result;
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry& error) {
  const std::scoped_lock lock(mutex_);
  if (!refill() || taken_[next_].status == MPND_OK) return -FI_EAGAIN;
  const mpnd_event& event = taken_[next_++];
  const auto status = static_cast<mpnd_status>(event.status);
  translate(event, error);
  const bool truncated = status == MPND_ERR_TRUNCATED;
  error.len = truncated ? event.capacity : 0;
  error.olen = truncated ? event.length - event.capacity : 0;
  error.err = error_of(status);
  error.prov_errno = status;
  fill_later_fields(error, domain->fabric->api_version);
  return 1;
}

void CompletionQueue::signal() noexcept {
  signalled_ = true;
  wake();
}

bool CompletionQueue::has_news() {
  const std::scoped_lock lock(mutex_);
  return refill() || signalled_.exchange(false);
}

}  // namespace mpnd::provider
