// Reads and writes.
#include "adapters/libfabric/one_sided.hpp"

namespace mpnd::provider {
namespace {

constexpr uint32_t kWriteHandler = 0;

/// A write with immediate data. Its target hears of it only once it has succeeded, so this lives
/// until then, and the notice inherits the caller's completion.
struct AnnouncedWrite {
  mpnd_endpoint endpoint;
  mpnd_peer peer;
  uint64_t length;
  mpnd_options options;
};

void announce_write(const mpnd_event* written) {
  const std::unique_ptr<AnnouncedWrite> write(static_cast<AnnouncedWrite*>(written->context));
  auto status = static_cast<mpnd_status>(written->status);
  if (status == MPND_OK) {
    status = mpnd_active_send(write->endpoint, write->peer, kWriteHandler, write->options.data,
                              &write->length, sizeof write->length, &write->options, nullptr);
  }
  if (status < 0) {
    report(write->options, {.operation = MPND_OP_PUT, .status = static_cast<int8_t>(status)});
  }
}

void hear_of_write(const mpnd_active* notice, void* context) {
  mpnd_event event{.data = notice->argument, .operation = kRemoteWrite};
  if (notice->length != sizeof event.length) return;
  event.length = *static_cast<const uint64_t*>(notice->payload);
  if (report(static_cast<Endpoint*>(context)->receive.options(FI_COMPLETION, nullptr), event) < 0) {
    FI_WARN(&identity, FI_LOG_CQ, "a remote write went unreported: %s\n", mpnd_last_error());
  }
}

size_t total_length(std::span<const iovec> parts) noexcept {
  size_t total = 0;
  for (const iovec& part : parts) total += part.iov_len;
  return total;
}

/// `access` is mpnd_put or mpnd_get. Only the last part reports, behind a fence. It has the same
/// key as the others and reaches furthest, so it fails if any of them does.
template <class Access>
mpnd_status access_parts(Endpoint& endpoint, const fi_msg_rma& message, const mpnd_options& options,
                         Access access) {
  const std::span parts = segments_of(message.msg_iov, message.iov_count);
  const fi_rma_iov& target = target_of(message);
  if (total_length(parts) > target.len || target.addr > PTRDIFF_MAX) {
    refuse(FI_EINVAL, "the remote segment is shorter than the local ones, or beyond any region");
  }
  const mpnd_peer peer = endpoint.peer(message.addr);
  uint64_t offset = target.addr;
  if (parts.size() > 1) {
    const mpnd_options unheard{.size = sizeof unheard, .flags = options.flags};
    for (const iovec& part : parts.first(parts.size() - 1)) {
      check(access(endpoint.handle(), peer, target.key, offset, part.iov_base, part.iov_len,
                   &unheard, nullptr));
      offset += part.iov_len;
    }
    check(mpnd_fence(endpoint.handle(), peer));
  }
  const iovec last = parts.empty() ? iovec{} : parts.back();
  return access(endpoint.handle(), peer, target.key, offset, last.iov_base, last.iov_len, &options,
                nullptr);
}

ssize_t write_message(Endpoint& endpoint, const fi_msg_rma& message, const mpnd_options& options,
                      bool with_data) {
  if (!with_data) return accessed(endpoint, access_parts(endpoint, message, options, mpnd_put));
  auto write = std::make_unique<AnnouncedWrite>(
      AnnouncedWrite{endpoint.handle(), endpoint.peer(message.addr),
                     total_length(segments_of(message.msg_iov, message.iov_count)), options});
  write->options.data = message.data;
  write->options.flags |= MPND_COPY;
  const mpnd_options chained{.size = sizeof chained,
                             .flags = options.flags & MPND_COPY,
                             .context = write.get(),
                             .callback = announce_write};
  const mpnd_status status = access_parts(endpoint, message, chained, mpnd_put);
  if (status >= 0) static_cast<void>(write.release());  // NOLINT(bugprone-unused-return-value)
  return accessed(endpoint, status);
}

/// A message of one remote segment, as long as the local ones.
struct Access {
  Access(const iovec* parts, size_t count, fi_addr_t peer, uint64_t offset, uint64_t key,
         void* context, uint64_t data = 0)
      : target{offset, total_length(segments_of(parts, count)), key},
        message{parts, nullptr, count, peer, &target, 1, context, data} {}
  Access(const Access&) = delete;

  fi_rma_iov target;
  fi_msg_rma message;
};

// libfabric's calls.

ssize_t rma_readmsg(fid_ep* ep, const fi_msg_rma* message, uint64_t flags) {
  check_flags(flags, kAccessFlags);
  auto& endpoint = as<Endpoint>(ep);
  const auto options = endpoint.transmit.options(flags, required(message).context, endpoint.reads);
  return accessed(endpoint, access_parts(endpoint, *message, options, mpnd_get));
}

ssize_t rma_readv(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t from,
                  uint64_t offset, uint64_t key, void* context) {
  const Access access(parts, count, from, offset, key, context);
  return rma_readmsg(ep, &access.message, as<Endpoint>(ep).transmit.default_flags);
}

ssize_t rma_read(fid_ep* ep, void* buffer, size_t length, void*, fi_addr_t from, uint64_t offset,
                 uint64_t key, void* context) {
  const iovec part{buffer, length};
  return rma_readv(ep, &part, nullptr, 1, from, offset, key, context);
}

ssize_t rma_writemsg(fid_ep* ep, const fi_msg_rma* message, uint64_t flags) {
  check_flags(flags, kAccessFlags | FI_REMOTE_CQ_DATA);
  auto& endpoint = as<Endpoint>(ep);
  const auto options = endpoint.transmit.options(flags, required(message).context, endpoint.writes);
  return write_message(endpoint, *message, options, (flags & FI_REMOTE_CQ_DATA) != 0);
}

ssize_t rma_writev(fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t to,
                   uint64_t offset, uint64_t key, void* context) {
  const Access access(parts, count, to, offset, key, context);
  return rma_writemsg(ep, &access.message, as<Endpoint>(ep).transmit.default_flags);
}

ssize_t rma_write(fid_ep* ep, const void* buffer, size_t length, void*, fi_addr_t to,
                  uint64_t offset, uint64_t key, void* context) {
  const iovec part{const_cast<void*>(buffer), length};
  return rma_writev(ep, &part, nullptr, 1, to, offset, key, context);
}

ssize_t rma_writedata(fid_ep* ep, const void* buffer, size_t length, void*, uint64_t data,
                      fi_addr_t to, uint64_t offset, uint64_t key, void* context) {
  const iovec part{const_cast<void*>(buffer), length};
  const Access access(&part, 1, to, offset, key, context, data);
  return rma_writemsg(ep, &access.message,
                      as<Endpoint>(ep).transmit.default_flags | FI_REMOTE_CQ_DATA);
}

ssize_t inject_write(fid_ep* ep, const void* buffer, size_t length, const uint64_t* data,
                     fi_addr_t to, uint64_t offset, uint64_t key) {
  if (length > MPND_INJECT_MAX) refuse(FI_EMSGSIZE, "the write is longer than inject_size");
  auto& endpoint = as<Endpoint>(ep);
  const iovec part{const_cast<void*>(buffer), length};
  const Access access(&part, 1, to, offset, key, nullptr, data != nullptr ? *data : 0);
  return write_message(endpoint, access.message, inject_options(endpoint), data != nullptr);
}

ssize_t rma_inject(fid_ep* ep, const void* buffer, size_t length, fi_addr_t to, uint64_t offset,
                   uint64_t key) {
  return inject_write(ep, buffer, length, nullptr, to, offset, key);
}

ssize_t rma_injectdata(fid_ep* ep, const void* buffer, size_t length, uint64_t data, fi_addr_t to,
                       uint64_t offset, uint64_t key) {
  return inject_write(ep, buffer, length, &data, to, offset, key);
}

}  // namespace

void listen_for_writes(Endpoint& endpoint) {
  check(mpnd_handler_set(endpoint.handle(), kWriteHandler, hear_of_write, &endpoint));
}

constinit fi_ops_rma rma_ops{.size = sizeof(fi_ops_rma),
                             .read = entry<rma_read>,
                             .readv = entry<rma_readv>,
                             .readmsg = entry<rma_readmsg>,
                             .write = entry<rma_write>,
                             .writev = entry<rma_writev>,
                             .writemsg = entry<rma_writemsg>,
                             .inject = entry<rma_inject>,
                             .writedata = entry<rma_writedata>,
                             .injectdata = entry<rma_injectdata>};

}  // namespace mpnd::provider
