#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "runtime/pool/supply.hpp"
#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

/// A pool of one chunk, with magazines of two. `held` and the counters are a ledger that the model
/// does not see.
struct Rig : model::Scenario, Source {
  static constexpr uint32_t kMost = 6;
  static constexpr uint32_t kMagazine = 2;

  struct Shape {
    uint32_t objects;
    size_t homes = 1;
    Fence fence = Fence::kLight;
    bool grown = true;
  };

  Shape shape;
  std::array<Generations::Word, kMost> words;
  std::array<IndexSlot, kMost> slots;
  std::array<Atomic<uint32_t>, kMost / kMagazine> links;
  std::array<Plain<unsigned>, kMost> contents;
  Generations generations{words.data(), kMost};
  Depots depots{shape.homes, generations, {kMagazine, slots.data(), {links.data()}}};
  Supply supply{*this, depots, shape.fence, shape.objects};
  Atomic<bool> vacant{true};
  std::deque<Cache> caches;
  std::array<std::vector<Cache*>, model::kMaxThreads> own;
  std::array<std::vector<Index>, model::kMaxThreads> held;
  std::array<bool, kMost> is_held{};
  unsigned pauses = 0;
  unsigned calls_back = 0;

  explicit Rig(const Shape& wanted) : shape(wanted) {
    if (shape.grown) Rig::grow(Home{0});
  }

  [[nodiscard]] bool can_grow() const noexcept override { return vacant.load(); }
  void grow(Home home) override {
    if (!vacant.exchange(false)) return;
    depots.add_magazines(home, 0, shape.objects);
    std::vector<IndexSlot> indices;
    for (Index index = 0; index < shape.objects; ++index) {
      generations.introduce(index, home, ~uint64_t{0} - 256);  // About to wrap.
      indices.emplace_back(index);
    }
    supply.give(home, indices);
  }
  bool pause(unsigned /*round*/) noexcept override {
    ++pauses;
    return false;
  }
  void non_empty() noexcept override { ++calls_back; }

  void sit(unsigned thread) {
    for (uint32_t home = 0; home < shape.homes; ++home) {
      own[thread].push_back(&caches.emplace_back(Home{home}));
      supply.enlist(*own[thread].back());
    }
  }

  [[nodiscard]] bool has_fast_path(unsigned thread) const {
    return !own[thread].empty() && shape.fence == Fence::kLight;
  }

  bool get(unsigned thread) {
    const std::array<Home, 2> homes{Home(thread % shape.homes), Home((thread + 1) % shape.homes)};
    const IndexSlot* cached =
        has_fast_path(thread) ? own[thread][size_t(homes[0])]->pop<Fence::kLight>(1) : nullptr;
    const std::optional<Index> index =
        cached != nullptr ? Index{*cached}
                          : supply.get(own[thread], std::span(homes).first(shape.homes));
    if (!index) return false;
    require(!std::exchange(is_held.at(*index), true), "one holder at a time");
    require(Generations::is_held(generations.advance(*index)), "the generation is odd");
    contents[*index] = thread;
    held[thread].push_back(*index);
    return true;
  }

  void put(unsigned thread) {
    if (held[thread].empty()) return;
    const Index index = held[thread].back();
    held[thread].pop_back();
    require(contents[index] == thread, "intact");
    is_held[index] = false;
    const Home home = Generations::home(generations.advance(index));
    require(size_t(home) < shape.homes, "the home survives being linked");
    if (!has_fast_path(thread)) return supply.put(own[thread], home, index);
    Cache& cache = *own[thread][size_t(home)];
    *cache.top() = index;
    if (!cache.push<Fence::kLight>(1)) supply.finish_put(cache);
  }

  /// Leaves `count` objects in the thread's cache, where a depot would also take them.
  void warm(unsigned thread, unsigned count) {
    for (unsigned got = 0; got < count; ++got) require(get(thread));
    for (unsigned left = count; left > 0; --left) put(thread);
  }

  void finish() override {
    while (get(0)) {
    }
    size_t total = 0;
    for (const auto& indices : held) total += indices.size();
    require(total == shape.objects, "no object is lost");
  }
};

/// The owner works through its cache while others take it back. There is an object for everyone, so
/// a get may fail only for a thread that has stopped with some in its hands.
template <Fence Kind>
struct TakeBack : Rig {
  TakeBack() : Rig({.objects = 3, .fence = Kind}) {
    sit(0);
    if (model::choose(2) == 0) sit(1);
    warm(0, 3);
  }
  void run(unsigned thread) override {
    for (unsigned round = thread == 0 ? 3 : 1; round > 0; --round) {
      require(get(thread) || pauses > 0, "a get fails only when all are held");
      put(thread);
    }
  }
};

/// Whole magazines go to the depot and come out again, while a thief looks on.
struct Magazining : Rig {
  Magazining() : Rig({.objects = 6}) {
    sit(0);
    sit(1);
    for (unsigned count = 0; count < 4; ++count) require(get(0));
  }
  void run(unsigned thread) override {
    for (unsigned count = 0; count < 4 && thread == 0; ++count) put(thread);
    if (thread == 2) supply.take_back({});
    for (unsigned count = thread == 0 ? 3 : 1; count > 0; --count) {
      require(get(thread) || pauses > 0, "a get fails only when all are held");
    }
  }
};

/// The last objects come back as a get fails. Either the get has one, or the callback follows.
struct LastObject : Rig {
  bool failed = false;

  LastObject() : Rig({.objects = 2}) {
    sit(1);
    require(get(1) && get(1));
    if (model::choose(2) == 0) supply.settle(*own[1][0]);
  }
  void run(unsigned thread) override {
    if (thread == 0) {
      failed = !get(thread);
      return;
    }
    put(thread);
    if (model::choose(2) == 0) put(thread);
  }
  void finish() override {
    require(!failed || calls_back == 1, "the callback fires once");
    Rig::finish();
  }
};

/// A thread makes its caches and opens them just as another finds the pool scarce.
struct Newcomer : Rig {
  bool failed = false;

  Newcomer() : Rig({.objects = 4}) { require(get(0) && get(0) && get(1) && get(1)); }
  void run(unsigned thread) override {
    if (thread == 0) {
      failed = !(get(thread) && get(thread));
      return;
    }
    sit(thread);
    put(thread);
    put(thread);
  }
  void finish() override {
    require(!failed || calls_back > 0, "the callback fires");
    Rig::finish();
  }
};

/// One thread has the only magazine in its hands, on the way in or out, as another looks for it.
struct InTransit : Rig {
  bool failed = false;
  bool flushing = model::choose(3) == 0;

  InTransit() : Rig({.objects = 2}) {
    if (flushing || model::choose(3) == 0) sit(1);
    if (flushing) warm(1, 2);
  }
  void run(unsigned thread) override {
    if (thread == 0) {
      failed = !get(thread);
      require(!failed || pauses > 0, "a get fails only when all are held");
    } else if (flushing) {
      supply.settle(*own[1][0]);
      supply.announce();
    } else {
      get(thread);
    }
  }
  void finish() override {
    require(!failed || calls_back > 0, "the callback fires");
    Rig::finish();
  }
};

/// An object is free throughout, so no two surveys may agree that all is empty and still.
struct Surveying : Rig {
  Surveying() : Rig({.objects = 2}) {}
  void run(unsigned thread) override {
    if (thread == 1) {
      held[thread].push_back(depots.take_one(Home{0}).value_or(kMost));
      return;
    }
    const Depots::Survey first = depots.survey();
    require(first.stocked || first.moves > 0 || depots.survey() != first, "the object is seen");
  }
};

/// A cache that has been robbed opens again under the next thief.
struct Reopening : Rig {
  Reopening() : Rig({.objects = 2, .fence = Fence::kFull}) {
    sit(0);
    warm(0, 2);
    supply.take_back({});
  }
  void run(unsigned thread) override {
    if (thread == 0) get(thread);
    for (unsigned round = 0; round < 4 * thread; ++round) supply.take_back({});
  }
};

/// Threads of two nodes race to grow the pool, and the loser borrows.
struct TwoNodes : Rig {
  TwoNodes() : Rig({.objects = 3, .homes = 2, .grown = false}) {}
  void run(unsigned thread) override {
    if (thread < 2) sit(thread);
    for (unsigned round = 0; round < 2; ++round) {
      require(get(thread) || pauses > 0, "a get fails only when all are held");
      put(thread);
    }
  }
};

/// Objects come round again at once, under any thread that is delayed in a pop.
struct NoCaches : Rig {
  NoCaches() : Rig({.objects = 3}) {}
  void run(unsigned thread) override {
    get(thread);
    if (thread > 0) get(thread);
    std::ranges::reverse(held[thread]);
    put(thread);
  }
};

}  // namespace

int main() {
  return model::check(
      {.cases = {model::scenario<Surveying>("surveying", {2, 5000, 4}),
                 model::scenario<Reopening>("reopening", {2, 2000, 2}),
                 model::scenario<InTransit>("in transit", {2, 4000, 4}),
                 model::scenario<LastObject>("last object", {2, 2000, 4}),
                 model::scenario<Newcomer>("newcomer", {2, 2000, 4}),
                 model::scenario<TakeBack<Fence::kLight>>("take-back", {3, 1500, 2}),
                 model::scenario<TakeBack<Fence::kFull>>("take-back without membarrier",
                                                         {3, 1000, 1}),
                 model::scenario<Magazining>("magazines", {3, 1000, 2}),
                 model::scenario<TwoNodes>("two nodes", {3, 500, 1}),
                 model::scenario<NoCaches>("no caches", {3, 500, 4})},
       .files = "runtime/pool/",
       .excuses = {
           {"pop: store release",
            "Relacy lets a thread's later stores continue its release, as C++20 does not"},
           {"reopen: load acquire",
            "it keeps a thief's load from seeing a later store, which Relacy never allows"}}});
}
