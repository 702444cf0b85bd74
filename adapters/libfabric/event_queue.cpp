#include "adapters/libfabric/event_queue.hpp"

#include <algorithm>

namespace mpnd::provider {
namespace {

ssize_t eq_sread(fid_eq* queue, uint32_t* kind, void* buffer, size_t size, int timeout,
                 uint64_t flags) {
  return as<EventQueue>(queue).read(kind, buffer, size, timeout, flags);
}

ssize_t eq_read(fid_eq* queue, uint32_t* kind, void* buffer, size_t size, uint64_t flags) {
  return eq_sread(queue, kind, buffer, size, 0, flags);
}

ssize_t eq_readerr(fid_eq*, fi_eq_err_entry*, uint64_t) { return -FI_EAGAIN; }

ssize_t eq_write(fid_eq* queue, uint32_t kind, const void* buffer, size_t size, uint64_t) {
  return as<EventQueue>(queue).write(kind, buffer, size);
}

constinit fi_ops eq_fid_ops =
    basic_ops(entry<close_object<EventQueue>>, unsupported, entry<control_waitable<EventQueue>>);
constinit fi_ops_eq eq_ops{.size = sizeof(fi_ops_eq),
                           .read = entry<eq_read>,
                           .readerr = eq_readerr,
                           .write = entry<eq_write>,
                           .sread = entry<eq_sread>,
                           .strerror = describe_error<fid_eq>};

}  // namespace

EventQueue::EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context)
    : Object(FI_CLASS_EQ, eq_fid_ops, context),
      Waitable(attributes.wait_obj, true),
      fabric_(fabric) {
  check_flags(attributes.flags, FI_WRITE | FI_AFFINITY);
  ops = &eq_ops;
}

ssize_t EventQueue::read(uint32_t* kind, void* buffer, size_t size, int timeout, uint64_t flags) {
  check_flags(flags, FI_PEEK);
  ssize_t result = -FI_EAGAIN;
  wait(timeout, [&] {
    const std::scoped_lock lock(mutex_);
    if (events_.empty()) return false;
    const Event& event = events_.front();
    if (size < event.bytes.size()) refuse(FI_ETOOSMALL, "the event is longer than the buffer");
    required(kind) = event.kind;
    std::ranges::copy(event.bytes, &required(static_cast<char*>(buffer)));
    result = std::ssize(event.bytes);
    if ((flags & FI_PEEK) == 0) events_.pop_front();
    return true;
  });
  return result;
}

ssize_t EventQueue::write(uint32_t kind, const void* buffer, size_t size) {
  const char* bytes = &required(static_cast<const char*>(buffer));
  const std::scoped_lock lock(mutex_);
  events_.push_back({kind, {bytes, bytes + size}});
  wake();
  return static_cast<ssize_t>(size);
}

bool EventQueue::has_news() {
  const std::scoped_lock lock(mutex_);
  return !events_.empty();
}

}  // namespace mpnd::provider
