#include "adapters/libfabric/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>

#include <algorithm>
#include <cstring>

#include "adapters/libfabric/memory_region.hpp"

namespace mpnd::provider {
namespace {

int ep_bind(fid* endpoint, fid* other, uint64_t flags) {
  as<Endpoint>(endpoint).bind(required(other), flags);
  return 0;
}

/// The argument names one side, and holds that side's flags.
void access_default_flags(Endpoint& endpoint, bool set, uint64_t& argument) {
  const uint64_t named = argument & (FI_TRANSMIT | FI_RECV);
  if (named != FI_TRANSMIT && named != FI_RECV) refuse(FI_EINVAL, "name FI_TRANSMIT or FI_RECV");
  Side& side = named == FI_TRANSMIT ? endpoint.transmit : endpoint.receive;
  if (!set) {
    argument = side.default_flags;
    return;
  }
  check_flags(argument & ~named, named == FI_TRANSMIT ? kTransmitFlags : kReceiveFlags);
  side.default_flags = argument & ~named;
}

int ep_control(fid* object, int command, void* argument) {
  auto& endpoint = as<Endpoint>(object);
  switch (command) {
    case FI_ENABLE:
      endpoint.enable();
      return 0;
    case FI_GETOPSFLAG:
    case FI_SETOPSFLAG:
      access_default_flags(endpoint, command == FI_SETOPSFLAG,
                           required(static_cast<uint64_t*>(argument)));
      return 0;
    default:
      return -FI_ENOSYS;
  }
}

/// Only receives can be cancelled. An operation that is too far on completes as usual.
ssize_t ep_cancel(fid* object, void* context) {
  auto& endpoint = as<Endpoint>(object);
  mpnd_request request = MPND_NO_REQUEST;
  const mpnd_status found = mpnd_find_receive(endpoint.handle(), context, &request);
  if (found != MPND_ERR_EMPTY) check(found);
  if (found == MPND_OK && mpnd_cancel(endpoint.handle(), request) == MPND_OK) {
    endpoint.wake_waiters();
  }
  return 0;
}

int ep_getopt(fid* endpoint, int level, int name, void* value, size_t* size) {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (std::exchange(required(size), sizeof(size_t)) < sizeof(size_t)) return -FI_ETOOSMALL;
  required(static_cast<size_t*>(value)) = as<Endpoint>(endpoint).least_free;
  return 0;
}

int ep_setopt(fid* endpoint, int level, int name, const void* value, size_t size) {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) return -FI_ENOPROTOOPT;
  if (size != sizeof(size_t)) refuse(FI_EINVAL, "FI_OPT_MIN_MULTI_RECV is a size_t");
  as<Endpoint>(endpoint).least_free = required(static_cast<const size_t*>(value));
  return 0;
}

int ep_getname(fid* endpoint, void* buffer, size_t* size) {
  mpnd_address address;
  check(mpnd_endpoint_address(as<Endpoint>(endpoint).handle(), &address));
  return copy_address(address, buffer, required(size)) ? 0 : -FI_ETOOSMALL;
}

constinit fi_ops ep_fid_ops =
    basic_ops(entry<close_object<Endpoint>>, entry<ep_bind>, entry<ep_control>);

constinit fi_ops_ep ep_ops{.size = sizeof(fi_ops_ep),
                           .cancel = entry<ep_cancel>,
                           .getopt = entry<ep_getopt>,
                           .setopt = entry<ep_setopt>,
                           .tx_ctx = unsupported,
                           .rx_ctx = unsupported,
                           .rx_size_left = unsupported,
                           .tx_size_left = unsupported};

constinit fi_ops_cm cm_ops{.size = sizeof(fi_ops_cm),
                           .setname = unsupported,
                           .getname = entry<ep_getname>,
                           .getpeer = unsupported,
                           .connect = unsupported,
                           .listen = unsupported,
                           .accept = unsupported,
                           .reject = unsupported,
                           .shutdown = unsupported,
                           .join = unsupported};

constinit fi_ops_collective collective_ops{.size = sizeof(fi_ops_collective),
                                           .barrier = unsupported,
                                           .broadcast = unsupported,
                                           .alltoall = unsupported,
                                           .allreduce = unsupported,
                                           .allgather = unsupported,
                                           .reduce_scatter = unsupported,
                                           .reduce = unsupported,
                                           .scatter = unsupported,
                                           .gather = unsupported,
                                           .msg = unsupported,
                                           .barrier2 = unsupported};

mpnd_endpoint open_endpoint(const Domain& domain) {
  mpnd_endpoint_attr attributes{.size = sizeof attributes, .flags = MPND_ENDPOINT_SILENT_CLOSE};
  if (domain.threaded) attributes.flags |= MPND_ENDPOINT_SHARED;
  if (domain.self_progressing) attributes.flags |= MPND_ENDPOINT_PROGRESS_THREAD;
  mpnd_endpoint endpoint = nullptr;
  const mpnd_status status = mpnd_endpoint_open(&attributes, &endpoint);
  // The user must act on this, and libfabric's log is off unless asked for.
  if (status != MPND_OK) std::fprintf(stderr, "millpond: %s\n", mpnd_last_error());
  check(status);
  return endpoint;
}

template <class Bound>
Use<Bound> first_binding(const Use<Bound>& place, Bound& object, const Domain& domain) {
  if (place) refuse(FI_EINVAL, "the endpoint has one of those bound already");
  if (&*object.domain != &domain) refuse(FI_EDOMAIN, "the object is of another domain");
  return Use(object);
}

}  // namespace

Endpoint::Endpoint(Domain& owner, const fi_info& info, void* context)
    : Object(FI_CLASS_EP, ep_fid_ops, context),
      domain(owner),
      transmit{info.tx_attr != nullptr ? info.tx_attr->op_flags : 0},
      receive{info.rx_attr != nullptr ? info.rx_attr->op_flags : 0},
      threaded_(owner.threaded),
      directed_((info.caps & FI_DIRECTED_RECV) != 0) {
  check_hints(info);
  ops = &ep_ops;
  cm = &cm_ops;
  msg = &untagged_ops;
  rma = &rma_ops;
  tagged = &tagged_ops;
  atomic = &atomic_ops;
  collective = &collective_ops;
  handle_.reset(open_endpoint(owner));
}

template <class Visit>
void Endpoint::for_each_waitable(Visit&& visit) {
  for (const Side* side : {&transmit, &receive}) {
    if (side->completions) visit(*side->completions);
  }
  for (const auto* counter : {&sends, &receives, &reads, &writes, &remote_reads, &remote_writes}) {
    if (*counter) visit(**counter);
  }
}

Endpoint::~Endpoint() {
  const std::scoped_lock lock(domain->mutex);
  std::erase(domain->endpoints, this);
  for_each_waitable([&](Waitable& waitable) { waitable.forget(handle()); });
  for (const auto& [key, region] : domain->regions) {
    if (region->writes) region->writes->forget(handle());
  }
  // Under the mutex, so that no region can close while peers still reach it through here.
  handle_.reset();
}

void Endpoint::bind(struct fid& other, uint64_t flags) {
  if (enabled_) refuse(FI_EOPBADSTATE, "bind before fi_enable");
  switch (other.fclass) {
    case FI_CLASS_AV:
      addresses = first_binding(addresses, as<AddressVector>(&other), *domain);
      return;
    case FI_CLASS_CQ:
      return bind_queue(as<CompletionQueue>(&other), flags);
    case FI_CLASS_CNTR:
      return bind_counter(as<Counter>(&other), flags);
    case FI_CLASS_EQ:
      return;  // An endpoint without connections has nothing to tell it.
    default:
      refuse(FI_EINVAL, "an endpoint binds to address vectors, queues and counters");
  }
}

void Endpoint::bind_queue(CompletionQueue& queue, uint64_t flags) {
  check_flags(flags, FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION);
  for (const auto& [flag, side] : {std::pair{FI_TRANSMIT, &transmit}, {FI_RECV, &receive}}) {
    if ((flags & flag) == 0) continue;
    side->completions = first_binding(side->completions, queue, *domain);
    side->queue = queue.queue;
    side->selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
  }
}

void Endpoint::bind_counter(Counter& counter, uint64_t flags) {
  check_flags(flags, FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE);
  for (const auto& [flag, place] : {std::pair{FI_SEND, &sends},
                                    {FI_RECV, &receives},
                                    {FI_READ, &reads},
                                    {FI_WRITE, &writes},
                                    {FI_REMOTE_READ, &remote_reads},
                                    {FI_REMOTE_WRITE, &remote_writes}}) {
    if ((flags & flag) != 0) *place = first_binding(*place, counter, *domain);
  }
}

void Endpoint::enable() {
  if (enabled_) return;
  if (!addresses) refuse(FI_ENOAV, "bind an address vector before fi_enable");
  const std::scoped_lock lock(domain->mutex);
  for (const auto& [key, region] : domain->regions) check_one_counter(region->writes, *this);
  listen_for_writes(*this);
  for_each_waitable([&](Waitable& waitable) { waitable.watch(handle()); });
  // Listed first, so that a region that closes finds it even if one of these fails.
  domain->endpoints.push_back(this);
  enabled_ = true;
  for (const auto& [key, region] : domain->regions) region->expose(*this);
}

mpnd_peer Endpoint::meet(fi_addr_t address) {
  check_enabled();
  const std::scoped_lock lock(domain->mutex);
  if (address < peers_.size() && peers_[address] != kUnmet) return peers_[address];
  mpnd_peer met = kUnmet;
  mpnd_address bytes = addresses->at(address);
  if (is_any_address(&bytes)) check(mpnd_endpoint_address(handle(), &bytes));
  check(mpnd_peer_add(handle(), &bytes, &met));
  if (address >= peers_.size()) peers_.resize(address + 1, kUnmet);
  return peers_[address] = met;
}

void Endpoint::forget_peer(fi_addr_t address, const mpnd_address& bytes) noexcept {
  if (address < peers_.size()) peers_[address] = kUnmet;
  // A peer that has only sent to us has a number too, though we have not met it.
  mpnd_peer number = kUnmet;
  if (is_any_address(&bytes) || mpnd_peer_add(handle(), &bytes, &number) != MPND_OK) return;
  // Another index may name the same peer. The library refuses to remove one that is still in use.
  if (std::ranges::find(peers_, number) == peers_.end()) mpnd_peer_remove(handle(), number);
}

ssize_t Endpoint::started_otherwise(mpnd_status status) {
  if (status == MPND_ERR_RETRY) {
    // Some callers only repeat the call, so the room that it waits for must be found here.
    mpnd_progress(handle());
    return -FI_EAGAIN;
  }
  check(status);
  wake_waiters();
  return 0;
}

mpnd_status report(const mpnd_options& options, mpnd_event event) noexcept {
  event.context = options.context;
  const bool failed = event.status != MPND_OK;
  if (options.queue != nullptr && (failed || (options.flags & MPND_ERRORS_ONLY) == 0)) {
    if (const mpnd_status status = mpnd_queue_post(options.queue, &event); status != MPND_OK) {
      return status;
    }
  }
  if (options.counter != nullptr) {
    ++std::atomic_ref(failed ? options.counter->failed : options.counter->done);
  }
  return MPND_OK;
}

void Endpoint::wake_waiters() noexcept {
  for_each_waitable([](Waitable& waitable) { waitable.wake(); });
}

bool copy_address(const mpnd_address& address, void* buffer, size_t& size) {
  const size_t copied = std::min(size, sizeof address);
  if (copied > 0) std::memcpy(&required(static_cast<char*>(buffer)), &address, copied);
  size = sizeof address;
  return copied == size;
}

}  // namespace mpnd::provider
