#include "transport/shm/socket.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "runtime/base/status.hpp"
#include "transport/open_sockets.hpp"

namespace mpnd::shm {
namespace {

constexpr size_t kMostFiles = 2;

struct AbstractName {
  explicit AbstractName(uint64_t name) {
    const char* end = fmt::format_to(address.sun_path + 1, "millpond-{:016x}", name);
    size = static_cast<socklen_t>(end - reinterpret_cast<const char*>(&address));
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size;
};

struct Envelope {
  explicit Envelope(std::span<const std::byte> message)
      : vector{const_cast<std::byte*>(message.data()), message.size()} {}

  iovec vector;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  msghdr header{.msg_iov = &vector,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Socket::Socket()
    : Socket(OpenSockets::instance().add("opening a Unix socket", [] {
        return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      })) {}

Socket::~Socket() {
  if (descriptor_) OpenSockets::instance().remove(descriptor_);
}

void Socket::listen(uint64_t name) const {
  const AbstractName address(name);
  if (bind(descriptor(), address.get(), address.size) != 0 ||
      ::listen(descriptor(), SOMAXCONN) != 0) {
    raise_errno("listening on a Unix socket");
  }
}

Socket::Result Socket::connect(uint64_t name) const {
  const AbstractName address(name);
  if (uninterrupted([&] { return ::connect(descriptor(), address.get(), address.size); }) == 0 ||
      errno == EISCONN) {
    return Result::kDone;
  }
  if (errno == EAGAIN) return Result::kLater;
  if (errno == ECONNREFUSED) return Result::kGone;
  raise_errno("connecting to a local peer");
}

bool Socket::accept(std::list<Socket>& callers) const {
  std::list<Socket> room;
  Descriptor& accepted = room.emplace_back(Socket(Descriptor())).descriptor_;
  accepted = OpenSockets::instance().add("accepting a local peer", [&] {
    return accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  });
  if (!accepted) return false;
  callers.splice(callers.end(), room);
  return true;
}

Socket::Caller Socket::other_end() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    raise_errno("asking who a local peer is");
  }
  return {credentials.pid, credentials.uid == geteuid()};
}

Socket::Result Socket::send(std::span<const std::byte> message,
                            std::span<const int> files) const noexcept {
  Envelope envelope(message);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_len = CMSG_LEN(files.size_bytes());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::ranges::copy(files, reinterpret_cast<int*>(CMSG_DATA(rights)));
  envelope.header.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size_bytes());
  if (uninterrupted([&] { return sendmsg(descriptor(), &envelope.header, MSG_NOSIGNAL); }) >= 0) {
    return Result::kDone;
  }
  // Besides a full buffer, "later" covers too many descriptors in flight and a lack of memory.
  return errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN ? Result::kGone
                                                                    : Result::kLater;
}

Socket::Result Socket::peek(std::span<std::byte>& message, std::vector<Descriptor>& files) const {
  Envelope envelope(message);
  ssize_t size = 0;
  // A reset is reported once, ahead of what the peer sent before it closed.
  do {
    size = recvmsg(descriptor(), &envelope.header, MSG_PEEK | MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size < 0 && errno == ENOMEM) raise_errno("hearing a local peer");
  if (size <= 0) return size < 0 && errno == EAGAIN ? Result::kLater : Result::kGone;

  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    const std::span numbers(reinterpret_cast<const int*>(CMSG_DATA(rights)),
                            (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::array<Descriptor, kMostFiles> owned;  // Before anything can fail.
    const auto end = std::ranges::transform(numbers, owned.begin(), [](int number) {
                       return Descriptor(number, "receiving a descriptor");
                     }).out;
    files.assign(std::move_iterator(owned.begin()), std::move_iterator(end));
  }
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 && files.size() < kMostFiles) {
    errno = EMFILE;
    raise_errno("receiving a local peer's shared memory");
  }
  message = message.first(static_cast<size_t>(size));
  return Result::kDone;
}

void Socket::skip() const noexcept {
  std::byte ignored{};
  while (recv(descriptor(), &ignored, 1, 0) < 0 && (errno == EINTR || errno == ECONNRESET)) {
  }
}

}  // namespace mpnd::shm
