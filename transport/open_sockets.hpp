// A forked child that kept our sockets open would hide our death from our peers.
#pragma once

#include <unistd.h>

#include <mutex>
#include <set>

#include "runtime/base/fork.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

class OpenSockets {
 public:
  static OpenSockets& instance() {
    static OpenSockets& sockets = *new OpenSockets;  // Never destroyed: threads may outlive main.
    return sockets;
  }

  /// Runs `open` while no thread can fork. The result is empty if it would have blocked.
  template <class Open>
  Descriptor add(const char* action, Open&& open) {
    std::set<int> room{-1};  // First, so that no caller is accepted only to be dropped.
    auto entry = room.extract(room.begin());
    const std::scoped_lock lock(mutex_);
    const int number = uninterrupted(open);
    if (number < 0 && errno == EAGAIN) return {};
    Descriptor descriptor(number, action);
    entry.value() = number;
    numbers_.insert(std::move(entry));
    return descriptor;
  }

  void remove(Descriptor& descriptor) noexcept {
    const std::scoped_lock lock(mutex_);
    numbers_.erase(descriptor.get());
    descriptor = {};
  }

 private:
  OpenSockets() { run_around_forks<lock, unlock, close_in_child>(); }

  static void lock() { instance().mutex_.lock(); }
  static void unlock() { instance().mutex_.unlock(); }

  static void close_in_child() {
    for (const int number : std::exchange(instance().numbers_, {})) close(number);
    unlock();
  }

  std::mutex mutex_;
  std::set<int> numbers_;
};

}  // namespace mpnd
