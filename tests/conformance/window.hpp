// A region that each rank opens to the others.
#pragma once

#include "tests/conformance/rank.hpp"

namespace mpnd::test {

/// Ordinary memory is never mapped by a peer. Pooled memory is, on one host.
class Window {
 public:
  /// All ranks make one together. It is zeroed.
  Window(const Rank& rank, size_t size, Memory memory, mpnd_expose_attr attr = {})
      : rank_(rank), ordinary_(memory == Memory::kOrdinary ? size : 0) {
    ok(memory == Memory::kOrdinary ? mpnd_region_wrap(ordinary_.data(), size, &region_)
                                   : mpnd_region_alloc(size, &region_));
    attr.size = sizeof attr;
    uint64_t key = 0;
    ok(mpnd_expose(rank, region_, &attr, &key));
    keys = rank.share(key);
  }
  Window(const Window&) = delete;
  ~Window() {
    rank_.meet();
    if (is_open_) withdraw();
    // A peer that has mapped the region keeps it alive until it has heard.
    rank_.progress_until([&] { return info().references == 1; });
    rank_.meet();
    ok(mpnd_region_release(region_));
  }

  [[nodiscard]] char* data() const { return static_cast<char*>(info().base); }
  [[nodiscard]] mpnd_region region() const { return region_; }

  void withdraw() {
    const uint64_t key = keys[rank_.number()];
    rank_.progress_until([&] { return mpnd_withdraw(rank_, key) == MPND_OK; });
    is_open_ = false;
  }

  // These wait, and return the outcome.

  mpnd_status put(mpnd_peer peer, uint64_t offset, const void* data, size_t length) const {
    return rank_.outcome([&](mpnd_request* request) {
      return mpnd_put(rank_, peer, keys[peer], offset, data, length, nullptr, request);
    });
  }

  mpnd_status get(mpnd_peer peer, uint64_t offset, void* data, size_t length) const {
    return rank_.outcome([&](mpnd_request* request) {
      return mpnd_get(rank_, peer, keys[peer], offset, data, length, nullptr, request);
    });
  }

  [[nodiscard]] mpnd_status update(mpnd_peer peer, uint64_t offset, mpnd_update change) const {
    return rank_.outcome([&](mpnd_request* request) {
      return mpnd_atomic(rank_, peer, keys[peer], offset, &change, nullptr, request);
    });
  }

  [[nodiscard]] mpnd_status flush(mpnd_peer peer) const {
    return rank_.outcome([&](auto* request) { return mpnd_flush(rank_, peer, nullptr, request); });
  }

  std::vector<uint64_t> keys;

 private:
  [[nodiscard]] mpnd_region_info info() const {
    mpnd_region_info result{};
    ok(mpnd_region_query(region_, &result));
    return result;
  }

  const Rank& rank_;
  std::vector<char> ordinary_;
  mpnd_region region_ = nullptr;
  bool is_open_ = true;
};

}  // namespace mpnd::test
