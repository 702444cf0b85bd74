// An endpoint's links to peers on its own host. Messaging calls it directly, so that it inlines.
#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "runtime/base/settings.hpp"
#include "transport/epoll.hpp"
#include "transport/shm/link.hpp"

namespace mpnd::shm {

class ShmTransport {
 public:
  /// Listens for peers. `owner` destroys its links before this goes.
  ShmTransport(const Address& address, const Settings& settings, LinkOwner& owner);
  ~ShmTransport();

  /// What shm runs on here, and what it must do without. Raises if it cannot run.
  static std::string probe();

  /// Never waits for the peer. If that is gone, the link is lost at the next service().
  std::unique_ptr<ShmLink> connect(const Address& address);

  /// Makes no system call. Returns the number of frames delivered.
  template <class Sink>
  [[gnu::always_inline]] int poll(Sink sink) {
    if (bell_.answer()) [[unlikely]] {
      unpark_stirred();
    }
    int frames = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): a delivery may end a link.
    for (size_t index = 0; index < active_.size(); ++index) frames += active_[index]->drain(sink);
    return frames;
  }

  /// As poll(), but passes over the links whose next frame cannot be delivered.
  template <class Sink>
  int poll_past_failures(Sink sink) noexcept {
    int frames = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): a delivery may end a link.
    for (size_t index = 0; index < active_.size(); ++index) {
      guarded([&] { frames += active_[index]->drain(sink); });
    }
    return frames;
  }

  /// The slow work: greets new peers, reports lost ones and parks idle rings. Call it every few
  /// milliseconds, and whenever service_due(). Returns whether it lost a link.
  bool service();
  [[nodiscard]] bool service_due() const noexcept { return service_due_; }

  /// Readable when a peer calls or goes, and after arm() when one writes or makes room.
  [[nodiscard]] int descriptor() const noexcept { return epoll_.descriptor(); }

  /// Asks peers for a wake-up. Only a `thorough` arming, which interrupts other CPUs, allows more
  /// than a nap. Try once more to send whatever is blocked, and only then rest.
  Rest arm(bool thorough);
  void disarm() noexcept;

 private:
  friend ShmLink;

  Segment& segment() { return segment_; }
  Staging& staging() { return staging_; }
  void enlist(ShmLink& link);
  void delist(ShmLink& link) noexcept;
  void end(ShmLink& link, ShmLink::Ending ending);
  bool report_losses();

  void park(ShmLink& link);
  void park_idle();
  void unpark_stirred() noexcept;

  // In greeting.cpp.
  void greet(ShmLink& link);
  void greet_shy();
  void hear_sockets();
  void hear_callers();
  bool hear_caller(Socket& socket);
  void hear(ShmLink& link);
  Notice hear(ShmLink& link, const Socket& socket);
  void close_spare(ShmLink& link) noexcept;
  [[nodiscard]] bool admits(const Hello& hello) const;

  Segment segment_;
  Bell& bell_;
  std::vector<ShmLink*> active_;  ///< Polled.
  bool service_due_ = false;
  std::vector<ShmLink*> parked_;                  ///< Their writers ring the bell.
  std::vector<ShmLink*> shy_;                     ///< Our Hello has not left yet.
  std::vector<ShmLink*> ending_;                  ///< To be reported lost, once drained.
  std::unordered_map<uint64_t, ShmLink*> links_;  ///< By the peer's name.
  Staging staging_;
  LinkOwner& owner_;
  Identity identity_;
  Hello hello_;  ///< The part that is the same for every peer.
  bool direct_read_;
  Epoll epoll_;  ///< An event carries its link, or null for the listener and the callers.
  Socket listener_;
  /// Accepted, but yet to say who they are. That can be every peer: the kernel holds Hellos back
  /// while a user has too many descriptors in flight.
  std::list<Socket> callers_;
  bool callers_due_ = false;  ///< It stays set if hearing them raises.
};

}  // namespace mpnd::shm
