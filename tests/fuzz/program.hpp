// A correct user of an endpoint, which starts whatever operations the input chooses with peer 0.
//
// Whatever the peer does, each operation must complete exactly once. Its memory is freed at that
// moment, so ASan sees any later access.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "tests/fuzz/input.hpp"

namespace mpnd::fuzz {

class Program {
 public:
  /// The keys of a wrapped region and an allocated one.
  static constexpr std::array<uint64_t, 2> kKeys{1, 2};
  static constexpr size_t kRegionSize = 40'000;
  /// One for each way of travelling.
  static constexpr std::array<size_t, 6> kLengths{0, 8, 200, 5'000, 12'000, kRegionSize};

  Program();
  Program(const Program&) = delete;
  ~Program();

  [[nodiscard]] mpnd_endpoint endpoint() const { return endpoint_; }

  /// Returns the request that it started, if any.
  mpnd_request act(Input& input);

 private:
  struct Operation {
    Program* program;
    std::vector<std::byte> heap;
    std::unique_ptr<void, decltype(&mpnd_buffer_put)> pooled{nullptr, mpnd_buffer_put};
    bool takes = false;
    bool multi = false;
  };

  static void on_completion(const mpnd_event* event);
  mpnd_status start(Operation& operation, Input& input, mpnd_request* request);
  void expose(uint64_t key);

  mpnd_endpoint endpoint_ = nullptr;
  std::vector<std::byte> wrapped_;
  std::list<Operation> operations_;
  std::vector<void*> taken_;
  mpnd_request latest_ = MPND_NO_REQUEST;
};

/// Over the whole process, for those that are pooled.
size_t held_objects();

}  // namespace mpnd::fuzz
