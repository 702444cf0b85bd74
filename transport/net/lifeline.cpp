#include "transport/net/lifeline.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "runtime/base/status.hpp"
#include "transport/open_sockets.hpp"

namespace mpnd::net {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

/// Of another version, only the notice can be understood.
size_t size_of(const Notice& notice) {
  return notice.kind == Notice::kHello && notice.version == kProtocolVersion ? sizeof(Words)
                                                                             : sizeof(Notice);
}

}  // namespace

sockaddr_storage lifeline_of(const Address& address) noexcept {
  sockaddr_storage where{};
  std::memcpy(&where, address.lifeline.data(), address.lifeline.size());
  return where;
}

Lifeline::Lifeline(int family, uint64_t timeout)
    : Lifeline(OpenSockets::instance().add("opening a socket for a network peer", [&] {
        return socket(family, SOCK_STREAM | kSocketFlags, 0);
      })) {
  const auto milliseconds = static_cast<int>(timeout / 1'000'000);
  // Accepted sockets inherit these.
  for (const auto& [level, option, value] : {
           std::array<int, 3>{IPPROTO_TCP, TCP_NODELAY, 1},
           std::array<int, 3>{SOL_SOCKET, SO_KEEPALIVE, 1},
           std::array<int, 3>{IPPROTO_TCP, TCP_KEEPIDLE, std::max(milliseconds / 2000, 1)},
           std::array<int, 3>{IPPROTO_TCP, TCP_KEEPINTVL, std::max(milliseconds / 16000, 1)},
           std::array<int, 3>{IPPROTO_TCP, TCP_USER_TIMEOUT, milliseconds},
       }) {
    if (setsockopt(descriptor(), level, option, &value, sizeof value) != 0) {
      raise_errno("setting a socket's keep-alive");
    }
  }
}

Lifeline::~Lifeline() {
  if (descriptor_) OpenSockets::instance().remove(descriptor_);
}

sockaddr_storage Lifeline::listen(sockaddr_storage address) const {
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(descriptor(), generic, size) != 0 || ::listen(descriptor(), INT_MAX) != 0 ||
      getsockname(descriptor(), generic, &size) != 0) {
    raise_errno("listening for network peers");
  }
  return address;
}

bool Lifeline::accept(std::list<Lifeline>& callers) const {
  std::list<Lifeline> room;
  Descriptor& accepted = room.emplace_back(Lifeline(Descriptor())).descriptor_;
  accepted = OpenSockets::instance().add("accepting a network peer", [&] {
    const int number = accept4(descriptor(), nullptr, nullptr, kSocketFlags);
    const bool ours = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
    if (number < 0 && !ours) errno = EAGAIN;  // Linux passes on the new connection's own errors.
    return number;
  });
  if (!accepted) return false;
  callers.splice(callers.end(), room);
  return true;
}

void Lifeline::call(const sockaddr_storage& address) noexcept {
  calling = true;
  if (connect(descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS && errno != EINTR) {
    error_ = errno;
  }
}

void Lifeline::say(const Words& words) noexcept {
  if (error_ != 0) return;
  const auto size = static_cast<ssize_t>(size_of(words.notice));
  const ssize_t sent =
      uninterrupted([&] { return send(descriptor(), &words, size, MSG_NOSIGNAL); });
  if (sent == size) return;
  if (sent < 0 && errno != EAGAIN && errno != EPIPE && errno != ECONNRESET) error_ = errno;
  // So little is said that only a broken peer fills the socket. hear() finds the end.
  shutdown(descriptor(), SHUT_RDWR);
}

const Words* Lifeline::hear() noexcept {
  for (;;) {
    const size_t whole = heard_ < sizeof(Notice) ? sizeof(Notice) : size_of(words_.notice);
    if (heard_ == whole) return &words_;
    if (error_ != 0) return nullptr;
    const ssize_t size = uninterrupted([&] {
      return recv(descriptor(), reinterpret_cast<char*>(&words_) + heard_, whole - heard_, 0);
    });
    if (size < 0 && (errno == EAGAIN || errno == ENOMEM)) return nullptr;
    if (size > 0) heard_ += size;
    if (size <= 0) error_ = size == 0 ? ECONNRESET : errno;
  }
}

}  // namespace mpnd::net
