#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "runtime/event_queue/linked_queue.hpp"
#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

struct Value {
  uint64_t number;
  uint64_t check;
};

/// Each thread's values are numbered in the order in which it posts them.
struct Traffic : model::Scenario {
  using Queue = LinkedQueue<Value>;
  static constexpr unsigned kEach = 4;
  static constexpr uint32_t kMost = 3;
  static constexpr uint64_t kBeforeWrap = ~uint64_t{0} - 2;

  std::array<Queue::Node, kMost + 1> nodes;
  Queue queue;
  /// What each value stands for: written before it is posted, and read once it is taken.
  std::array<Plain<bool>, model::kMaxThreads * kEach> work;
  std::array<unsigned, model::kMaxThreads> posted{};
  std::array<std::vector<uint64_t>, model::kMaxThreads> taken;

  explicit Traffic(uint32_t capacity) : queue(nodes.data(), capacity, kBeforeWrap) {}

  /// One post in four reserves first, so the queue starts to count at any point, or never.
  bool post(unsigned thread) {
    const uint64_t number = thread * kEach + posted[thread];
    work.at(number) = true;
    if (model::choose(4) != 0) {
      if (!queue.try_post({number, ~number})) return false;
    } else {
      if (!queue.reserve()) return false;
      queue.post({number, ~number});
    }
    ++posted[thread];
    return true;
  }

  void take(unsigned thread, size_t most) {
    std::array<Value, kMost> values{};
    for (const Value& value : std::span(values).first(queue.take(std::span(values).first(most)))) {
      require(value.check == ~value.number && work.at(value.number), "intact");
      for (const uint64_t earlier : taken[thread]) {
        require(earlier / kEach != value.number / kEach || earlier < value.number, "in order");
      }
      taken[thread].push_back(value.number);
    }
  }

  void finish() override {
    take(0, kMost);
    require(queue.size() == 0 && queue.reserved() == 0);
    std::array<unsigned, model::kMaxThreads * kEach> times{};
    for (const auto& numbers : taken) {
      for (const uint64_t number : numbers) ++times.at(number);
    }
    for (unsigned number = 0; number < times.size(); ++number) {
      require(times[number] == (number % kEach < posted[number / kEach] ? 1 : 0), "taken once");
    }
    for (uint32_t count = 0; count < queue.capacity(); ++count) {
      require(queue.reserve(), "no room is lost");
      queue.post({});
    }
    require(!queue.reserve(), "no room is invented");
  }
};

struct ProducersAndConsumers : Traffic {
  ProducersAndConsumers() : Traffic(2) {}
  void run(unsigned thread) override {
    for (unsigned round = 0; round < kEach; ++round) {
      if (thread < 2) post(thread);
      if (thread >= 2) take(thread, thread - 1);
    }
  }
};

/// Nodes come round again at once, under any thread that is delayed.
struct Reuse : Traffic {
  Reuse() : Traffic(2) {}
  void run(unsigned thread) override {
    for (unsigned round = 0; round < 3; ++round) {
      post(thread);
      take(thread, 1 + round % 2);
    }
  }
};

struct Growth : Traffic {
  Growth() : Traffic(1) {}
  void run(unsigned thread) override {
    post(thread);
    if (thread < 2) queue.extend(2 + thread);
    if (queue.reserve()) queue.unreserve();
    post(thread);
    take(thread, 1);
  }
};

/// The first reservation races with posts that have none, for the last used or untouched node.
struct FirstReservation : Traffic {
  unsigned accepted = 0;

  FirstReservation() : Traffic(2) {
    for (unsigned count = model::choose(3); count > 0; --count) require(queue.try_post({}));
    std::array<Value, 2> values{};
    std::ignore = queue.take(values);
  }
  void run(unsigned thread) override { accepted += post(thread) ? 1 : 0; }
  void finish() override {
    require(accepted == 2, "as many are accepted as there is room for");
    Traffic::finish();
  }
};

}  // namespace

int main() {
  return model::check(
      {.cases = {model::scenario<ProducersAndConsumers>("producers and consumers", {4}),
                 model::scenario<Reuse>("reuse", {3, 10000}),
                 model::scenario<Growth>("growth", {3}),
                 model::scenario<FirstReservation>("first reservation", {4, 20000, 50})},
       .files = "linked_queue.hpp"});
}
