#include "transport/shm/lingering.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "runtime/base/fork.hpp"
#include "runtime/base/status.hpp"
#include "transport/shm/handshake.hpp"

namespace mpnd::shm {
namespace {

struct Leftover {
  std::vector<Socket> sockets;
  std::vector<std::shared_ptr<void>> memory;
};

struct Leftovers {
  std::mutex mutex;
  std::list<Leftover> list;
};

Leftovers& leftovers();

void forget_leftovers() { std::construct_at(&leftovers()); }

/// Never destroyed, for threads may outlive main. A forked child starts with none.
Leftovers& leftovers() {
  static Leftovers& instance = *new Leftovers;
  run_in_forked_children<forget_leftovers>();
  return instance;
}

bool has_left(const Socket& socket) {
  for (;; socket.skip()) {
    Notice notice{};
    std::span<std::byte> message = std::as_writable_bytes(std::span(&notice, 1));
    std::vector<Descriptor> files;
    const Socket::Result result = socket.peek(message, files);
    if (result != Socket::Result::kDone) return result == Socket::Result::kGone;
    if (notice == Notice::kGoodbye) return true;
    if (notice == Notice::kSpare) return false;
  }
}

}  // namespace

void linger(std::vector<Socket> sockets, std::vector<std::shared_ptr<void>> memory) noexcept {
  guarded([&] {
    const std::scoped_lock lock(leftovers().mutex);
    leftovers().list.push_back({std::move(sockets), std::move(memory)});
  });
}

void reap_lingering() noexcept {
  guarded([] {
    const std::scoped_lock lock(leftovers().mutex);
    leftovers().list.remove_if(
        [](const Leftover& leftover) { return std::ranges::any_of(leftover.sockets, has_left); });
  });
}

}  // namespace mpnd::shm
