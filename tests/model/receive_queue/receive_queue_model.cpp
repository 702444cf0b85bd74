#include <array>
#include <vector>

#include "runtime/receive_queue/receive_queue.hpp"
#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

/// Each thread's receives are numbered in the order in which it posts them.
struct Receives : model::Scenario {
  static constexpr unsigned kEach = 8;
  static constexpr uint64_t kBeforeWrap = ~uint64_t{0} - 1;

  ReceiveQueue<Concurrent> queue;
  /// A receive's context points to its buffer, which the poster writes and the taker reads.
  std::array<Plain<bool>, model::kMaxThreads * kEach> buffers;
  std::array<unsigned, model::kMaxThreads * kEach> completions{};
  std::array<unsigned, model::kMaxThreads> posted{};
  std::array<std::vector<size_t>, model::kMaxThreads> taken;
  unsigned warnings = 0;

  explicit Receives(uint32_t depth, uint32_t low_water = 0)
      : queue({.depth = depth, .low_water = low_water}, kBeforeWrap) {}

  void post(unsigned thread, size_t count) {
    std::vector<mpnd_receive_entry> batch(count);
    for (size_t index = 0; index < count; ++index) {
      Plain<bool>& buffer = buffers.at(thread * kEach + posted[thread] + index);
      buffer = true;
      batch[index].context = &buffer;
    }
    size_t rung = 0;
    const auto result = queue.post(batch, [&](size_t published) { rung += published; });
    require(rung == result.count && (result.status == MPND_OK) == (result.count == count));
    posted[thread] += result.count;
  }

  bool consume(unsigned thread) {
    const std::optional<mpnd_receive_entry> entry = queue.take();
    if (!entry) return false;
    const size_t number = static_cast<Plain<bool>*>(entry->context) - buffers.data();
    require(buffers.at(number));
    for (const size_t earlier : taken[thread]) {
      require(earlier / kEach != number / kEach || earlier < number, "in order");
    }
    taken[thread].push_back(number);
    void* context = nullptr;
    require(queue.complete(entry->slot, context, [&] { ++warnings; }) == MPND_OK);
    require(context == entry->context);
    ++completions[number];
    return true;
  }

  void finish() override {
    while (consume(0)) {
    }
    require(queue.held() == 0);
    for (unsigned number = 0; number < completions.size(); ++number) {
      require(completions[number] == (number % kEach < posted[number / kEach] ? 1 : 0),
              "taken once");
    }
  }
};

struct PostersAndTakers : Receives {
  PostersAndTakers() : Receives(3) {}
  void run(unsigned thread) override {
    for (unsigned round = 0; round < 3; ++round) {
      if (thread < 2) post(thread, 1 + thread);
      if (thread >= 2) consume(thread);
    }
  }
};

/// The ring laps any thread that is delayed.
struct Lapping : Receives {
  Lapping() : Receives(2) {}
  void run(unsigned thread) override {
    for (unsigned round = 0; round < 4; ++round) {
      post(thread, 1 + model::choose(2));
      consume(thread);
    }
  }
};

struct LowWater : Receives {
  LowWater() : Receives(3, 2) { post(0, 3); }
  void run(unsigned thread) override { consume(thread); }
  void finish() override {
    Receives::finish();
    require(warnings == 1, "one crossing, one callback");
  }
};

/// Of two completions of one take, exactly one succeeds.
struct RacingCompletions : Receives {
  RacingCompletions() : Receives(1) {
    post(0, 1);
    require(queue.take().has_value());
  }
  void run(unsigned) override {
    void* context = nullptr;
    if (queue.complete(0, context, [] {}) == MPND_OK) ++completions[0];
  }
};

}  // namespace

int main() {
  return model::check(
      {.cases = {model::scenario<PostersAndTakers>("posters and takers", {4}),
                 model::scenario<Lapping>("lapping", {3}),
                 model::scenario<LowWater>("low water", {3, 500}),
                 model::scenario<RacingCompletions>("racing completions", {2, 200})},
       .files = "runtime/"});
}
