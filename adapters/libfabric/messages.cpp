// Tagged and untagged messages.
#include "adapters/libfabric/endpoint.hpp"

namespace mpnd::provider {
namespace {

constexpr uint64_t kSendFlags = kTransmitFlags | FI_REMOTE_CQ_DATA | FI_MORE;

uint64_t checked_tag(uint64_t tag) {
  if ((tag & kUntagged) != 0) refuse(FI_EINVAL, "tags have 63 bits, as mem_tag_format says");
  return tag;
}

[[gnu::always_inline]] inline mpnd_options send_options(const Endpoint& endpoint, uint64_t flags,
                                                        uint64_t data, void* context) noexcept {
  mpnd_options options = endpoint.transmit.options(flags, context, endpoint.sends);
  options.data = data;
  if ((flags & FI_REMOTE_CQ_DATA) != 0) options.flags |= MPND_WITH_DATA;
  if ((flags & FI_DELIVERY_COMPLETE) != 0) options.flags |= MPND_DELIVERED;
  if ((flags & FI_MATCH_COMPLETE) != 0) options.flags |= MPND_SYNCHRONOUS;
  if ((flags & FI_MORE) != 0) options.flags |= MPND_MORE;
  return options;
}

/// `flags` are in addition to the endpoint's own.
[[gnu::always_inline]] inline ssize_t send_one(fid_ep* ep, const void* buffer, size_t length,
                                               fi_addr_t to, uint64_t tag, uint64_t flags,
                                               uint64_t data, void* context) {
  auto& endpoint = as<Endpoint>(ep);
  const mpnd_peer peer = endpoint.peer(to);
  flags |= endpoint.transmit.default_flags;
  if (mpnd_event* event = length <= MPND_INJECT_MAX ? endpoint.vacancy_for_send(flags) : nullptr) {
    if (mpnd_inject(endpoint.handle(), peer, tag, buffer, length,
                    (flags & FI_REMOTE_CQ_DATA) != 0 ? &data : nullptr) == MPND_OK) {
      *event = {.context = context, .length = length, .tag = tag, .operation = MPND_OP_SEND};
      endpoint.transmit.completions->fill_vacancy();
      return 0;
    }
  }
  const mpnd_options options = send_options(endpoint, flags, data, context);
  return endpoint.started(
      mpnd_isend(endpoint.handle(), peer, tag, buffer, length, &options, nullptr));
}

/// `Message` is fi_msg or fi_msg_tagged.
template <class Message>
ssize_t send_message(fid_ep* ep, const Message& message, uint64_t tag, uint64_t flags) {
  check_flags(flags, kSendFlags);
  auto& endpoint = as<Endpoint>(ep);
  const mpnd_peer peer = endpoint.peer(message.addr);
  const std::span parts = segments_of(message.msg_iov, message.iov_count);
  const mpnd_options options = send_options(endpoint, flags, message.data, message.context);
  return endpoint.started(
      mpnd_isendv(endpoint.handle(), peer, tag, parts.data(), parts.size(), &options, nullptr));
}

[[gnu::always_inline]] inline ssize_t inject_one(fid_ep* ep, const void* buffer, size_t length,
                                                 fi_addr_t to, uint64_t tag, const uint64_t* data) {
  auto& endpoint = as<Endpoint>(ep);
  if (length > MPND_INJECT_MAX) refuse(FI_EMSGSIZE, "the message is longer than inject_size");
  const mpnd_status status =
      mpnd_inject(endpoint.handle(), endpoint.peer(to), tag, buffer, length, data);
  if (endpoint.sends && status == MPND_OK) ++endpoint.sends->value(&mpnd_counter::done);
  return endpoint.started(status);
}

[[gnu::always_inline]] inline ssize_t receive_one(Endpoint& endpoint, void* buffer, size_t length,
                                                  fi_addr_t from, uint64_t tag, uint64_t ignore,
                                                  uint64_t flags, void* context) {
  const mpnd_peer peer = endpoint.source(from);
  const mpnd_options options =
      endpoint.receive.options(flags & FI_COMPLETION, context, endpoint.receives);
  return endpoint.started(mpnd_irecv(endpoint.handle(), peer, tag, ignore & ~kUntagged, buffer,
                                     length, &options, nullptr));
}

template <class Message>
ssize_t receive_message(Endpoint& endpoint, const Message& message, uint64_t tag, uint64_t ignore,
                        uint64_t flags) {
  const std::span parts = segments_of(message.msg_iov, message.iov_count);
  if (parts.size() == 1) {
    return receive_one(endpoint, parts[0].iov_base, parts[0].iov_len, message.addr, tag, ignore,
                       flags, message.context);
  }
  const mpnd_peer peer = endpoint.source(message.addr);
  const mpnd_options options = endpoint.receive.options(flags, message.context, endpoint.receives);
  return endpoint.started(mpnd_irecvv(endpoint.handle(), peer, tag, ignore & ~kUntagged,
                                      parts.data(), parts.size(), &options, nullptr));
}

/// Reports every message, because nothing else says where each one lies.
ssize_t receive_many(Endpoint& endpoint, const fi_msg& message) {
  if (message.iov_count != 1) refuse(FI_EINVAL, "a multi-receive takes one segment");
  const iovec& buffer = required(message.msg_iov);
  const mpnd_peer peer = endpoint.source(message.addr);
  const mpnd_options options =
      endpoint.receive.options(FI_COMPLETION, message.context, endpoint.receives);
  return endpoint.started(mpnd_irecv_multi(endpoint.handle(), peer, kUntagged, 0, buffer.iov_base,
                                           buffer.iov_len, endpoint.least_free, &options, nullptr));
}

void discard(Endpoint& endpoint, mpnd_message message) {
  check(mpnd_irecv_claimed(endpoint.handle(), message, nullptr, 0, nullptr, nullptr));
}

ssize_t peek(Endpoint& endpoint, const fi_msg_tagged& message, uint64_t flags) {
  mpnd_event event{.tag = checked_tag(message.tag), .operation = MPND_OP_RECEIVE};
  mpnd_message claimed = 0;
  const mpnd_status status = mpnd_probe(
      endpoint.handle(), endpoint.source(message.addr), message.tag, message.ignore & ~kUntagged, 0,
      &event, (flags & (FI_CLAIM | FI_DISCARD)) != 0 ? &claimed : nullptr);
  if (status == MPND_ERR_TIMEOUT) {
    event.status = MPND_ERR_EMPTY;
  } else if (status != MPND_OK) {
    return endpoint.started(status);
  } else if ((flags & FI_DISCARD) != 0) {
    discard(endpoint, claimed);
  } else if ((flags & FI_CLAIM) != 0) {
    const std::scoped_lock lock(endpoint.domain->mutex);
    endpoint.claims[message.context] = claimed;
  }
  return endpoint.started(report(endpoint.receive.options(FI_COMPLETION, message.context), event));
}

ssize_t receive_claimed(Endpoint& endpoint, const fi_msg_tagged& message, uint64_t flags) {
  const std::span parts = segments_of(message.msg_iov, message.iov_count);
  const mpnd_options options = endpoint.receive.options(flags, message.context, endpoint.receives);
  const std::scoped_lock lock(endpoint.domain->mutex);
  const auto claim = endpoint.claims.find(message.context);
  if (claim == endpoint.claims.end()) refuse(FI_EINVAL, "no peek has claimed with that context");
  mpnd_status status = MPND_OK;
  if ((flags & FI_DISCARD) != 0) {
    status = report(options, {.operation = MPND_OP_RECEIVE});
    if (status == MPND_OK) discard(endpoint, claim->second);
  } else {
    status = mpnd_irecvv_claimed(endpoint.handle(), claim->second, parts.data(), parts.size(),
                                 &options, nullptr);
  }
  if (status >= 0) endpoint.claims.erase(claim);
  return endpoint.started(status);
}

// libfabric's tagged calls.

ssize_t tagged_recv(fid_ep* ep, void* buffer, size_t length, void*, fi_addr_t from, uint64_t tag,
                    uint64_t ignore, void* context) {
  auto& endpoint = as<Endpoint>(ep);
  return receive_one(endpoint, buffer, length, from, checked_tag(tag & ~ignore), ignore,
                     endpoint.receive.default_flags, context);
}

ssize_t tagged_recvmsg(fid_ep* ep, const fi_msg_tagged* pointer, uint64_t flags) {
  check_flags(flags, FI_COMPLETION | FI_MORE | FI_PEEK | FI_CLAIM | FI_DISCARD | FI_REMOTE_CQ_DATA);
  auto& endpoint = as<Endpoint>(ep);
  const fi_msg_tagged& message = required(pointer);
  if ((flags & FI_PEEK) != 0) return peek(endpoint, message, flags);
  if ((flags & FI_CLAIM) != 0) return receive_claimed(endpoint, message, flags);
  if ((flags & FI_DISCARD) != 0) refuse(FI_EBADFLAGS, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
  return receive_message(endpoint, message, checked_tag(message.tag & ~message.ignore),
                         message.ignore, flags);
}

ssize_t tagged_recvv(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t from,
                     uint64_t tag, uint64_t ignore, void* context) {
  const fi_msg_tagged message{parts, nullptr, count, from, tag, ignore, context};
  return tagged_recvmsg(ep, &message, as<Endpoint>(ep).receive.default_flags & FI_COMPLETION);
}

ssize_t tagged_send(fid_ep* ep, const void* buffer, size_t length, void*, fi_addr_t to,
                    uint64_t tag, void* context) {
  return send_one(ep, buffer, length, to, checked_tag(tag), 0, 0, context);
}

ssize_t tagged_senddata(fid_ep* ep, const void* buffer, size_t length, void*, uint64_t data,
                        fi_addr_t to, uint64_t tag, void* context) {
  return send_one(ep, buffer, length, to, checked_tag(tag), FI_REMOTE_CQ_DATA, data, context);
}

ssize_t tagged_sendmsg(fid_ep* ep, const fi_msg_tagged* message, uint64_t flags) {
  return send_message(ep, *message, checked_tag(required(message).tag), flags);
}

ssize_t tagged_sendv(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t to,
                     uint64_t tag, void* context) {
  const fi_msg_tagged message{parts, nullptr, count, to, tag, 0, context};
  return tagged_sendmsg(ep, &message, as<Endpoint>(ep).transmit.default_flags);
}

ssize_t tagged_inject(fid_ep* ep, const void* buffer, size_t length, fi_addr_t to, uint64_t tag) {
  return inject_one(ep, buffer, length, to, checked_tag(tag), nullptr);
}

ssize_t tagged_injectdata(fid_ep* ep, const void* buffer, size_t length, uint64_t data,
                          fi_addr_t to, uint64_t tag) {
  return inject_one(ep, buffer, length, to, checked_tag(tag), &data);
}

// Its untagged ones.

ssize_t untagged_recvmsg(fid_ep* ep, const fi_msg* message, uint64_t flags) {
  check_flags(flags, kReceiveFlags | FI_MORE | FI_REMOTE_CQ_DATA);
  auto& endpoint = as<Endpoint>(ep);
  if ((flags & FI_MULTI_RECV) != 0) return receive_many(endpoint, required(message));
  return receive_message(endpoint, required(message), kUntagged, 0, flags);
}

ssize_t untagged_recvv(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t from,
                       void* context) {
  const fi_msg message{parts, nullptr, count, from, context};
  return untagged_recvmsg(ep, &message, as<Endpoint>(ep).receive.default_flags);
}

ssize_t untagged_recv(fid_ep* ep, void* buffer, size_t length, void*, fi_addr_t from,
                      void* context) {
  const iovec part{buffer, length};
  return untagged_recvv(ep, &part, nullptr, 1, from, context);
}

ssize_t untagged_send(fid_ep* ep, const void* buffer, size_t length, void*, fi_addr_t to,
                      void* context) {
  return send_one(ep, buffer, length, to, kUntagged, 0, 0, context);
}

ssize_t untagged_senddata(fid_ep* ep, const void* buffer, size_t length, void*, uint64_t data,
                          fi_addr_t to, void* context) {
  return send_one(ep, buffer, length, to, kUntagged, FI_REMOTE_CQ_DATA, data, context);
}

ssize_t untagged_sendmsg(fid_ep* ep, const fi_msg* message, uint64_t flags) {
  return send_message(ep, required(message), kUntagged, flags);
}

ssize_t untagged_sendv(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t to,
                       void* context) {
  const fi_msg message{parts, nullptr, count, to, context};
  return untagged_sendmsg(ep, &message, as<Endpoint>(ep).transmit.default_flags);
}

ssize_t untagged_inject(fid_ep* ep, const void* buffer, size_t length, fi_addr_t to) {
  return inject_one(ep, buffer, length, to, kUntagged, nullptr);
}

ssize_t untagged_injectdata(fid_ep* ep, const void* buffer, size_t length, uint64_t data,
                            fi_addr_t to) {
  return inject_one(ep, buffer, length, to, kUntagged, &data);
}

}  // namespace

constinit fi_ops_tagged tagged_ops{.size = sizeof(fi_ops_tagged),
                                   .recv = entry<tagged_recv>,
                                   .recvv = entry<tagged_recvv>,
                                   .recvmsg = entry<tagged_recvmsg>,
                                   .send = entry<tagged_send>,
                                   .sendv = entry<tagged_sendv>,
                                   .sendmsg = entry<tagged_sendmsg>,
                                   .inject = entry<tagged_inject>,
                                   .senddata = entry<tagged_senddata>,
                                   .injectdata = entry<tagged_injectdata>};

constinit fi_ops_msg untagged_ops{.size = sizeof(fi_ops_msg),
                                  .recv = entry<untagged_recv>,
                                  .recvv = entry<untagged_recvv>,
                                  .recvmsg = entry<untagged_recvmsg>,
                                  .send = entry<untagged_send>,
                                  .sendv = entry<untagged_sendv>,
                                  .sendmsg = entry<untagged_sendmsg>,
                                  .inject = entry<untagged_inject>,
                                  .senddata = entry<untagged_senddata>,
                                  .injectdata = entry<untagged_injectdata>};

}  // namespace mpnd::provider
