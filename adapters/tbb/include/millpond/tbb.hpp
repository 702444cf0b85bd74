// oneTBB task arenas, one for each NUMA node, whose threads get pooled memory of that node.
#pragma once

#include <millpond/pool.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/task_scheduler_observer.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <exception>
#include <iterator>
#include <limits>
#include <millpond/numa.hpp>
#include <span>
#include <thread>
#include <utility>
#include <vector>

namespace millpond {

/// A thread that enters runs on the given CPUs, and its caches move to their node. When it leaves,
/// its caches are flushed, so that a sleeping worker keeps no objects, and its affinity is
/// restored. Destroy it from outside: that waits until every thread has left.
class NodeArena : public oneapi::tbb::task_arena {
 public:
  NodeArena(unsigned node, std::span<const unsigned> cpus)
      : task_arena(static_cast<int>(cpus.size()), slots_for_callers(cpus.size())),
        node_(node),
        binder_(*this, cpus) {}
  NodeArena(const NodeArena&) = delete;

  [[nodiscard]] unsigned node() const noexcept { return node_; }

 private:
  /// Workers may fill an arena, unless it spans the machine: TBB has one fewer than there are CPUs.
  static unsigned slots_for_callers(size_t cpus) {
    return std::cmp_less(cpus, oneapi::tbb::info::default_concurrency()) ? 0 : 1;
  }

  /// Pins threads itself: TBB's constraints do so only where its optional tbbbind is installed.
  class Binder final : public oneapi::tbb::task_scheduler_observer {
   public:
    Binder(task_arena& arena, std::span<const unsigned> cpus) : task_scheduler_observer(arena) {
      for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof cpus_, cpus_.data());
      arena.initialize();
      earlier_.resize(arena.max_concurrency() + 1);  // TBB gives an arena at least two slots.
      observe(true);
    }

    /// Workers linger in an idle arena, and one that left it unobserved would stay pinned for ever.
    ~Binder() override {
      for (int none = 0; !pinned_.compare_exchange_weak(none, kClosed); none = 0) {
        std::this_thread::yield();
      }
      observe(false);
    }

    void on_scheduler_entry(bool /*is_worker*/) override {
      if (pinned_++ < 0) return;
      if (sched_getaffinity(0, sizeof(CpuMask), earlier().data()) == 0) move_to(cpus_);
    }

    void on_scheduler_exit(bool /*is_worker*/) override {
      if (pinned_ < 0) return;
      mpnd_thread_flush();
      move_to(earlier());
      --pinned_;
    }

   private:
    static constexpr int kClosed = std::numeric_limits<int>::min();
    using CpuMask = std::array<cpu_set_t, 8>;  ///< For the 8192 CPUs that Linux can have.

    /// If the kernel refuses, the thread stays, and is served by the node where it is.
    static void move_to(const CpuMask& cpus) {
      sched_setaffinity(0, sizeof cpus, cpus.data());
      mpnd_thread_bind();
    }

    CpuMask& earlier() { return earlier_.at(oneapi::tbb::this_task_arena::current_thread_index()); }

    CpuMask cpus_{};
    std::vector<CpuMask> earlier_;  ///< For each slot, the affinity with which its thread came.
    std::atomic<int> pinned_{0};    ///< The threads inside. Negative once no more are to be pinned.
  };

  unsigned node_;
  Binder binder_;
};

/// An arena for each node that has CPUs on which the creating thread may run.
class NodeArenas {
 public:
  NodeArenas() {
    const std::vector allowed = numa::allowed_cpus();
    for (const mpnd_numa_node& node : numa::nodes()) {
      std::vector<unsigned> cpus;
      std::ranges::set_intersection(std::span(node.cpus, node.cpu_count), allowed,
                                    std::back_inserter(cpus));
      if (!cpus.empty()) arenas_.emplace_back(node.number, cpus);
    }
  }

  [[nodiscard]] size_t size() const noexcept { return arenas_.size(); }
  NodeArena& operator[](size_t index) { return arenas_[index]; }

  /// Runs `body(arena)` inside every arena at once. Waits for all, and rethrows what one threw.
  template <class Body>
  void for_each(const Body& body) {
    std::vector<oneapi::tbb::task_group> groups(size());
    for (size_t index = 0; NodeArena & arena : arenas_) {
      arena.execute([&] { groups[index++].run([&] { body(arena); }); });
    }
    std::exception_ptr failure;
    for (size_t index = 0; NodeArena & arena : arenas_) {
      try {
        arena.execute([&] { groups[index++].wait(); });
      } catch (...) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

  /// As mpnd_pool_prefault, with an equal share for each CPU, on that CPU's node.
  void prefault(mpnd_pool pool, size_t objects) {
    size_t cpus = 0;
    for (const NodeArena& arena : arenas_) cpus += arena.max_concurrency();
    const size_t share = objects / cpus + (objects % cpus != 0 ? 1 : 0);
    for_each([&](const NodeArena& arena) {
      oneapi::tbb::parallel_for(0, arena.max_concurrency(),
                                [&](int) { check(mpnd_pool_prefault(pool, share)); });
    });
  }

 private:
  std::deque<NodeArena> arenas_;
};

}  // namespace millpond
