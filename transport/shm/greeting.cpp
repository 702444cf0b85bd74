// How local peers meet. The caller leaves its Hello in the listener's queue, and may write to its
// ring at once. The other end answers with its own when it next runs, unless it has called too.
#include <algorithm>

#include <millpond/error.hpp>

#include "runtime/base/log.hpp"
#include "runtime/buffers/arena.hpp"
#include "transport/shm/shm_transport.hpp"

namespace mpnd::shm {
namespace {

constexpr const char* kHungUp = "it closed its endpoint or died";

/// The next message on a socket, which stays there.
struct Heard {
  explicit Heard(const Socket& socket) {
    std::span<std::byte> message = std::as_writable_bytes(std::span(&hello, 1));
    result = socket.peek(message, files);
    is_hello = hello.notice == Notice::kHello && message.size() == sizeof hello;
  }

  Hello hello{};
  std::vector<Descriptor> files;
  Socket::Result result;
  bool is_hello;
};

}  // namespace

void ShmTransport::greet(ShmLink& link) {
  const Socket& socket = link.sockets_.front();
  Socket::Result result = link.inbound_ && link.sockets_.size() == 1
                              ? Socket::Result::kDone
                              : socket.connect(link.peer_.name);
  if (result == Socket::Result::kDone) {
    if (!socket.other_end().same_user) {
      return end(link, {MPND_ERR_ACCESS, "it belongs to another user", true});
    }
    epoll_.watch(socket.descriptor(), {.ptr = &link});
    Hello hello = hello_;
    link.describe_ring(hello);
    const std::array files{segment_.file().descriptor(), Arena::instance().descriptor()};
    result = socket.send(std::as_bytes(std::span(&hello, 1)), files);
  }
  if (result == Socket::Result::kGone) return end(link, {MPND_ERR_PEER_LOST, kHungUp, true});
  if (result == Socket::Result::kDone) {
    link.greeted_ = true;
    std::erase(shy_, &link);
    service_due_ |= link.peer_ == identity_;
    close_spare(link);
  }
}

/// What holds one Hello back mostly holds all, so this stops at the first, which then goes last.
void ShmTransport::greet_shy() {
  while (!shy_.empty()) {
    std::ranges::rotate(shy_, shy_.begin() + 1);
    ShmLink& link = *shy_.back();
    greet(link);
    if (!link.greeted_ && !link.ending_) return;
  }
}

void ShmTransport::hear_sockets() {
  std::array<epoll_event, 64> room;
  const std::span events = epoll_.ready(room);
  service_due_ |= events.size() == room.size();
  for (const epoll_event& event : events) {
    if (event.data.ptr != nullptr) hear(*static_cast<ShmLink*>(event.data.ptr));
    callers_due_ |= event.data.ptr == nullptr;
  }
  // A peer that has gone may have left its Hello, and so its messages, in the listener's queue.
  if (callers_due_ || !ending_.empty()) hear_callers();
}

void ShmTransport::hear_callers() {
  callers_due_ = true;
  callers_.remove_if([&](Socket& socket) { return hear_caller(socket); });
  while (listener_.accept(callers_)) {
    if (hear_caller(callers_.back())) callers_.pop_back();
  }
  callers_due_ = false;
}

bool ShmTransport::admits(const Hello& hello) const {
  Address from{};
  return hello.to == identity_ && hello.job_key == hello_.job_key &&
         guarded([&] { from = Address::parse(hello.from); }) == MPND_OK;
}

/// Returns whether the socket has been refused or has gone to a link.
bool ShmTransport::hear_caller(Socket& socket) {
  if (socket.descriptor() < 0 || !socket.other_end().same_user) return true;
  epoll_.watch(socket.descriptor());
  const Heard heard(socket);
  if (heard.result == Socket::Result::kLater) return false;
  if (heard.result == Socket::Result::kGone || !heard.is_hello || !admits(heard.hello)) {
    log(LogLevel::kInfo, "refused a local caller that did not show our address and job key");
    notify(socket, Notice::kWrongKey);
    epoll_.unwatch(socket.descriptor());
    return true;
  }
  const Address address = Address::parse(heard.hello.from);
  const bool called_first = !links_.contains(address.identity.name);
  if (called_first) owner_.adopt(address, std::make_unique<ShmLink>(*this, address.identity));
  const auto found = links_.find(address.identity.name);
  ShmLink* link = found != links_.end() ? found->second : nullptr;
  if (link == nullptr || link->peer_ != address.identity || link->inbound_ ||
      (link->ending_ && std::ranges::count(ending_, link) == 0)) {
    epoll_.unwatch(socket.descriptor());
    return true;
  }
  link->sockets_.push_back(std::move(socket));
  if (!link->ending_) epoll_.watch(link->sockets_.back().descriptor(), {.ptr = link});
  hear(*link);
  if (called_first && !link->ending_) greet(*link);
  close_spare(*link);
  return true;
}

/// Of two ends that have both called, the one with the greater name gives up its own socket. The
/// other sends its notices on the one that stays, so none is lost.
void ShmTransport::close_spare(ShmLink& link) noexcept {
  std::vector<Socket>& sockets = link.sockets_;
  if (sockets.size() == 2 && link.greeted_ && !link.ending_ && identity_.name > link.peer_.name &&
      notify(sockets.front(), Notice::kSpare) == Socket::Result::kDone) {
    epoll_.unwatch(sockets.front().descriptor());
    sockets.erase(sockets.begin());
  }
}

void ShmTransport::hear(ShmLink& link) {
  bool open = true;
  for (size_t index = 0; index < link.sockets_.size(); ++index) {
    const Notice last = hear(link, link.sockets_[index]);
    if (last == Notice::kSpare && index == 1) {
      epoll_.unwatch(link.sockets_.back().descriptor());
      link.sockets_.pop_back();
    } else if (last != Notice::kWake) {
      open = false;
    }
  }
  if (!open && !link.ending_) end(link, {MPND_ERR_PEER_LOST, kHungUp, true});
}

/// Acts on all that has come. Returns the notice that ends the socket, or kWake if more may come.
Notice ShmTransport::hear(ShmLink& link, const Socket& socket) {
  for (;; socket.skip()) {
    Heard heard(socket);
    if (heard.result == Socket::Result::kLater) return Notice::kWake;
    const Notice notice =
        heard.result == Socket::Result::kGone ? Notice::kGoodbye : heard.hello.notice;
    if (notice == Notice::kGoodbye || notice == Notice::kSpare) return notice;
    if (notice == Notice::kWrongKey) {
      end(link, {MPND_ERR_ACCESS, "it refused our job key; give both the same MPND_JOB_KEY", true});
      return notice;
    }
    if (!heard.is_hello || link.inbound_ || !admits(heard.hello)) continue;
    try {
      link.attach(heard.hello, heard.files, direct_read_ ? socket.other_end().pid : 0);
    } catch (const millpond::Error& error) {
      // Only a shortage passes. Any other failure would come back at every try, and stop all peers.
      if (error.status() == MPND_ERR_MEMORY || error.status() == MPND_ERR_LIMIT) throw;
      link.abort(error.status(), error.what());
      return Notice::kGoodbye;
    }
    active_.push_back(&link);
  }
}

}  // namespace mpnd::shm
