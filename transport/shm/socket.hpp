// The Unix sockets over which local peers meet, wake each other and notice each other's death.
// They are abstract, so nothing is left behind, and a forked child does not keep them open.
#pragma once

#include <sys/types.h>

#include <list>
#include <span>
#include <vector>

#include "runtime/base/system.hpp"

namespace mpnd::shm {

class Socket {
 public:
  enum class Result {
    kDone,
    kLater,  ///< Nothing to read, or no room to write.
    kGone,   ///< Nobody is at the other end.
  };

  struct Caller {
    pid_t pid;  ///< In our PID namespace. 0 if it has no number there.
    bool same_user;
  };

  /// Non-blocking and unconnected, keeping message boundaries.
  Socket();
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  void listen(uint64_t name) const;
  [[nodiscard]] Result connect(uint64_t name) const;
  /// Appends a caller, if there is one. If it raises, that caller is still waiting.
  bool accept(std::list<Socket>& callers) const;
  [[nodiscard]] Caller other_end() const;

  Result send(std::span<const std::byte> message, std::span<const int> files = {}) const noexcept;

  /// Reads the next message and leaves it queued, so that nothing is lost if acting on it fails.
  /// Shrinks `message` to what was read.
  Result peek(std::span<std::byte>& message, std::vector<Descriptor>& files) const;
  void skip() const noexcept;

  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }

 private:
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  Descriptor descriptor_;
};

}  // namespace mpnd::shm
