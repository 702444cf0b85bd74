#include "messaging/protocol/completion.hpp"

#include "runtime/buffers/buffers.hpp"
#include "runtime/event_queue/event_queue.hpp"

namespace mpnd {
namespace {

constexpr uint64_t kKnownFlags =
    MPND_WITH_DATA | MPND_SYNCHRONOUS | MPND_DELIVERED | MPND_MORE | MPND_ERRORS_ONLY | MPND_COPY;

void end_use(const Endpoint& endpoint, Exposure& exposure, const mpnd_event& event) noexcept {
  --exposure.uses;
  mpnd_counter* counter = event.operation == MPND_OP_PUT ? exposure.writes : exposure.reads;
  if (counter != nullptr && event.status == MPND_OK) count(endpoint, counter->done);
}

void free_extras(Endpoint& endpoint, Request& request) noexcept {
  Request::Extras& extras = request.extras();
  delete extras.pin;
  if (extras.owned != nullptr) put_buffer(extras.owned);
  if (extras.exposure != nullptr) end_use(endpoint, *extras.exposure, request.event);
  if (extras.scatter != nullptr) {
    std::pmr::polymorphic_allocator(&endpoint.heap).delete_object(extras.scatter);
  }
}

void end_one_sided(Peer& peer, const Request& request) noexcept {
  --peer.unflushed;
  if (request.has(Request::kLaunched)) --peer.in_flight;
  const bool unheard = request.has(Request::kDetached) && !request.has(Request::kHeard);
  if (unheard && peer.unreported == MPND_OK) {
    peer.unreported = static_cast<mpnd_status>(request.event.status);
  }
}

/// Returns whether a callback is due.
bool tell_listeners(const Endpoint& endpoint, const Request& request) noexcept {
  const auto& [queue, counter, callback] = request.listeners;
  const bool failed = request.event.status != MPND_OK;
  const bool told = failed || (request.flags & MPND_ERRORS_ONLY) == 0;
  if (queue != nullptr) told ? queue->post(request.event) : queue->unreserve();
  if (counter != nullptr && !request.has(Request::kMulti))
    count(endpoint, failed ? counter->failed : counter->done);
  return told && callback != nullptr;
}

[[gnu::noinline]] void finish_slowly(Endpoint& endpoint, Request& request) noexcept {
  if (request.has(Request::kOneSided)) end_one_sided(*endpoint.peers[request.event.peer], request);
  if (request.has(Request::kLoan)) {
    endpoint.peers[request.event.peer]->loaned_bytes -= request.extras().owned_size;
    endpoint.statistics.loaned_bytes -= request.extras().owned_size;
  }
  if (request.has(Request::kExtras)) free_extras(endpoint, request);
  const bool callback_due = request.has(Request::kHeard) && tell_listeners(endpoint, request);
  if (callback_due) endpoint.ready.push_back(request);
  if (request.has(Request::kExtras)) {
    leave_parent(endpoint, request, static_cast<mpnd_status>(request.event.status));
  }
  if (!callback_due && request.has(Request::kDetached)) endpoint.requests.put(request.handle);
}

const char* meaning_of(mpnd_status status) {
  switch (status) {
    case MPND_ERR_CANCELLED:
      return "it was cancelled";
    case MPND_ERR_HANDLER:
      return "the peer has no such handler; set it there with mpnd_handler_set";
    case MPND_ERR_ACCESS:
      return "the peer exposes no region with that key and those rights";
    case MPND_ERR_RANGE:
      return "the access reaches outside the region";
    case MPND_ERR_LIMIT:
    case MPND_ERR_MEMORY:
      return "one end is out of memory, or at MPND_REQUESTS_MAX";
    case MPND_ERR_ALIGNMENT:
      return "the target is not aligned to the size of its type";
    case MPND_ERR_PEER_LOST:
      return "the peer closed its endpoint or died";
    default:
      return mpnd_status_name(status);
  }
}

}  // namespace

void raise_no_requests(const Endpoint& endpoint) {
  raise(MPND_ERR_LIMIT,
        "the endpoint cannot have more operations under way: MPND_REQUESTS_MAX is {}, or memory "
        "is short; collect some",
        endpoint.settings.requests_max);
}

[[gnu::noinline]] void Draft::discard() noexcept {
  if (request_->has(Request::kExtras)) free_extras(endpoint_, *request_);
  if (request_->has(Request::kHeard) && request_->listeners.queue != nullptr) {
    request_->listeners.queue->unreserve();
  }
  endpoint_.requests.put(request_->handle);
}

void add_listeners(Request& request, const Request::Listeners& listeners) {
  if (listeners.queue != nullptr) {
    const mpnd_status status = listeners.queue->reserve();
    if (status != MPND_OK) raise(status, "{}", mpnd_last_error());
  }
  set_listeners(request, listeners);
}

void silence(Request& request) noexcept {
  if (!request.has(Request::kHeard) || request.state == Request::State::kDone) return;
  if (EventQueue* queue = std::exchange(request.listeners.queue, nullptr)) queue->unreserve();
  request.listeners.counter = nullptr;
}

void apply_options(Request& request, const mpnd_options* options, bool collected) {
  if (!collected) request.traits |= Request::kDetached;
  if (options == nullptr) return;
  mpnd_options current;
  if (options->size != sizeof *options) [[unlikely]] {
    current = read_attributes(options);
    options = &current;
  }
  if ((options->flags & ~kKnownFlags) != 0) {
    raise(MPND_ERR_ARGUMENT, "the options have unknown flags {:#x}", options->flags & ~kKnownFlags);
  }
  request.flags = static_cast<uint8_t>(options->flags);
  request.event.context = options->context;
  if ((options->flags & MPND_WITH_DATA) != 0 && request.event.operation == MPND_OP_SEND) {
    request.event.data = options->data;
    request.event.flags = MPND_EVENT_DATA;
  }
  EventQueue* queue =
      options->queue != nullptr ? &event_queues.at(options->queue, "queue") : nullptr;
  if (queue != nullptr || options->counter != nullptr || options->callback != nullptr) {
    add_listeners(request, {queue, options->counter, options->callback});
  }
}

void use_segments(Endpoint& endpoint, Request& request, const iovec* segments, size_t count) {
  if (count > 0) required(segments, "segments");
  size_t total = 0;
  for (const iovec& segment : std::span(segments, count)) {
    if (segment.iov_len > 0) required(static_cast<char*>(segment.iov_base), "a segment's base");
    if (__builtin_add_overflow(total, segment.iov_len, &total) || total > PTRDIFF_MAX) {
      raise(MPND_ERR_RANGE, "the segments' lengths add up to more than any memory");
    }
  }
  request.event.capacity = request.event.length = total;
  request.event.buffer = count > 0 ? segments[0].iov_base : nullptr;
  if (count <= 1) return;
  std::pmr::polymorphic_allocator allocator(&endpoint.heap);
  request.extras().scatter =
      allocator.new_object<Scatter>(std::pmr::vector<iovec>(segments, segments + count, allocator));
  request.traits |= Request::kScattered;
}

[[gnu::noinline]] void use_copy(Request& request) {
  const size_t length = request.event.capacity;
  if (length == 0) return;
  std::byte* copy = request.extras().owned = required_buffer(length);
  request.read(0, {copy, length});
  request.event.buffer = copy;
  request.traits &= ~Request::kScattered;
}

[[gnu::noinline]] void finish(Endpoint& endpoint, Request& request) noexcept {
  const auto& [queue, counter, callback] = request.listeners;
  if (request.traits != (Request::kHeard | Request::kDetached) ||
      (request.flags & MPND_ERRORS_ONLY) != 0 || queue == nullptr || counter != nullptr ||
      callback != nullptr) {
    return finish_slowly(endpoint, request);
  }
  queue->post(request.event);
  endpoint.requests.put(request.handle);
}

void leave_parent(Endpoint& endpoint, Request& child, mpnd_status status) noexcept {
  Request* parent = std::exchange(child.extras().parent, nullptr);
  if (parent == nullptr) return;
  // A child with listeners has reported for itself.
  if (parent->event.status == MPND_OK && !child.has(Request::kHeard)) {
    parent->event.status = static_cast<int8_t>(status);
  }
  --parent->extras().children;
  if (parent->state == Request::State::kGathering) gather(endpoint, *parent, MPND_OK);
}

void gather(Endpoint& endpoint, Request& parent, mpnd_status status) noexcept {
  parent.state = Request::State::kGathering;
  if (parent.event.status == MPND_OK) parent.event.status = static_cast<int8_t>(status);
  if (parent.extras().children == 0) {
    complete(endpoint, parent, static_cast<mpnd_status>(parent.event.status));
  }
}

[[gnu::noinline]] int run_callbacks(Endpoint& endpoint) noexcept {
  int calls = 0;
  for (; endpoint.callbacks == 0 && !endpoint.ready.empty(); ++calls) {
    Request& request = endpoint.ready.front();
    request.unlink();
    if (request.event.status != MPND_OK) explain(endpoint, request);
    call_program(endpoint, [&] { request.listeners.callback(&request.event); });
    endpoint.requests.put(request.handle);
  }
  return calls;
}

mpnd_status hand_out(Endpoint& endpoint, uint64_t handle, mpnd_request* request) noexcept {
  Request* started = endpoint.requests.find(handle);
  const bool done = started == nullptr || started->state == Request::State::kDone;
  if (request != nullptr) *request = done ? MPND_NO_REQUEST : handle;
  if (!done) return MPND_PENDING;
  if (started != nullptr && !started->has(Request::kDetached)) {
    return collect(endpoint, *started, nullptr);
  }
  run_callbacks(endpoint);
  return MPND_OK;
}

mpnd_status explain(const Endpoint& endpoint, const Request& request) noexcept {
  const mpnd_event& event = request.event;
  const auto status = static_cast<mpnd_status>(event.status);
  const char* operation = mpnd_operation_name(static_cast<mpnd_operation>(event.operation));
  if (status == MPND_ERR_TRUNCATED) {
    return fail(status, "a message of {} bytes from peer {} did not fit a receive of {}",
                event.length, event.peer, event.capacity);
  }
  const Peer* peer = event.peer != MPND_ANY_PEER ? endpoint.peers[event.peer].get() : nullptr;
  if (peer != nullptr && peer->status == status) {
    return fail(status, "the {} failed because peer {} is lost: {}", operation, event.peer,
                peer->reason.c_str());
  }
  return fail(status, "the {} failed: {}", operation, meaning_of(status));
}

}  // namespace mpnd
