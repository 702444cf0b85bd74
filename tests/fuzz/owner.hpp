// The least that a transport needs above it: it takes every link, and reads every frame.
#pragma once

#include <list>

#include "tests/fuzz/input.hpp"
#include "transport/transport.hpp"

namespace mpnd::fuzz {

struct Owner final : LinkOwner {
  void adopt(const Address&, std::unique_ptr<Link> link) override {
    ++adopted;
    links.push_back(std::move(link));
  }
  void lose(Link& link, mpnd_status status, const std::string& reason) override {
    require(status < 0 && !reason.empty());
    require(links.remove_if([&](const auto& each) { return each.get() == &link; }) == 1);
  }
  void moved(Link&, uint64_t, bool) noexcept override {}

  std::list<std::unique_ptr<Link>> links;
  size_t adopted = 0;
};

struct Sink {
  static bool deliver(void*, Frame frame) {
    touch(frame.bytes);
    return true;
  }
  static void deliver_run(void*, auto&) {}
};

}  // namespace mpnd::fuzz
