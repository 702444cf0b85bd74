// A set of descriptors, which is itself readable while one of them is ready.
#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <span>

#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {

class Epoll {
 public:
  /// Adds the descriptor, or changes how it is watched. Its events carry `source`.
  void watch(int descriptor, epoll_data_t source = {}, uint32_t events = EPOLLIN) const {
    epoll_event event{events, source};
    if (epoll_ctl(set_.get(), EPOLL_CTL_MOD, descriptor, &event) != 0 &&
        epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
      raise_errno("adding to an epoll set");
    }
  }

  void unwatch(int descriptor) const noexcept {
    epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
  }

  /// Never waits. If the events fill `room`, there may be more.
  [[nodiscard]] std::span<epoll_event> ready(std::span<epoll_event> room) const noexcept {
    const int count = epoll_wait(set_.get(), room.data(), static_cast<int>(room.size()), 0);
    return room.first(std::max(count, 0));
  }

  [[nodiscard]] int descriptor() const noexcept { return set_.get(); }

 private:
  Descriptor set_{epoll_create1(EPOLL_CLOEXEC), "epoll_create1"};
};

}  // namespace mpnd
