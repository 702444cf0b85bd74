// A TCP connection beside each channel, which carries no messages. Peers greet each other on it,
// and through it the kernel tells a peer that is dead or cut off from one that is only busy, which
// not every device can. A forked child does not keep it open.
#pragma once

#include <list>

#include "runtime/base/system.hpp"
#include "transport/net/device.hpp"

namespace mpnd::net {

struct Notice {
  enum Kind : uint8_t {
    kHello,    ///< A Greeting follows.
    kRefusal,  ///< Of a greeting. `status` says why.
    kProbe,    ///< Asks for a report.
    kReport,   ///< All before `position` is delivered. With `status`, we hold up the rest.
    kLeaving,  ///< The sender is closing, and needs all before `position` delivered.
  };

  Kind kind;
  uint8_t version = kProtocolVersion;
  int16_t status;
  uint32_t position;
};

struct Greeting {
  mpnd_address from;
  Identity to;
  JobKey job_key;
  uint64_t token;  ///< Packets for the sender start with it.
  Card card;
};

struct Words {
  Notice notice;
  Greeting greeting;
};

sockaddr_storage lifeline_of(const Address& address) noexcept;

class Lifeline {
 public:
  /// Non-blocking and unconnected. It ends once the other host is silent for `timeout`.
  Lifeline(int family, uint64_t timeout);
  Lifeline(Lifeline&&) noexcept = default;
  Lifeline& operator=(Lifeline&&) = delete;
  ~Lifeline();

  /// On a free port. Returns the whole address.
  [[nodiscard]] sockaddr_storage listen(sockaddr_storage address) const;
  /// Appends a caller, if there is one. If it raises, that caller is still waiting.
  bool accept(std::list<Lifeline>& callers) const;
  /// The socket is writable once this has succeeded or failed.
  void call(const sockaddr_storage& address) noexcept;

  void say(const Words& words) noexcept;
  /// Null if nothing whole has come. It stays until skip(), in case acting on it fails.
  const Words* hear() noexcept;
  void skip() noexcept { heard_ = 0; }

  /// The errno that ended it, ECONNRESET after a hang-up, or 0.
  [[nodiscard]] int error() const noexcept { return error_; }
  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }

  bool calling = false;  ///< call() has not finished.
  bool greeted = false;  ///< The other end has spoken.

 private:
  explicit Lifeline(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  Descriptor descriptor_;
  int error_ = 0;
  size_t heard_ = 0;
  Words words_{};
};

}  // namespace mpnd::net
