// Pools that several threads use.

#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

void take_back_from_sleeper() {
  RawPool pool(64, {.max_objects = 32});
  void* one = nullptr;
  const Sleeper sleeper([&] { one = pool.get(); }, [&] { pool.put(one); });
  const Objects others = get_all(pool);
  EXPECT_EQ(distinct(others), 31);
  EXPECT_EQ(std::ranges::count(others, one), 0);
  pool.put_bulk(others);
}

TEST(PoolThreads, ObjectsCachedBySleepingThreadAreTakenBack) { take_back_from_sleeper(); }

TEST(PoolThreads, ObjectsCachedByFinishedThreadAreTakenBack) {
  RawPool pool(64, {.max_objects = 32, .flags = MPND_POOL_NO_LEAK_REPORT});
  get_many(pool, 1);
  std::jthread([&] { get_many(pool, 1); }).join();
  EXPECT_EQ(distinct(get_all(pool)), 30);
}

TEST(PoolThreads, FinishedThreadsLeaveTheirCachesToNewOnes) {
  RawPool pool(64);
  const auto metadata_after_a_thread = [&] {
    std::jthread([&] { pool.put(pool.get()); }).join();
    return pool.stats().metadata_bytes;
  };
  const size_t first = metadata_after_a_thread();
  for (int count = 0; count < 5; ++count) EXPECT_EQ(metadata_after_a_thread(), first);
}

TEST(PoolThreads, FreeObjectIsSharedOnceFlushedOrIfThereAreNoCaches) {
  const auto is_shared = [](uint64_t flags, bool flush) {
    RawPool pool(kChunk, {.chunk_bytes = kChunk, .flags = flags | MPND_POOL_NO_LEAK_REPORT});
    void* freed = nullptr;
    const Sleeper sleeper([&] {
      pool.put(freed = pool.get());
      if (flush) mpnd_thread_flush();
    });
    return pool.get() == freed;
  };
  EXPECT_FALSE(is_shared(0, false));
  EXPECT_TRUE(is_shared(0, true));
  EXPECT_TRUE(is_shared(MPND_POOL_NO_CACHES, false));
}

TEST(PoolThreads, NonEmptyFiresOnceWhoeverPuts) {
  std::atomic<int> calls = 0;
  RawPool pool(64, {.max_objects = 64, .context = &calls, .non_empty = count_call});
  for (int round = 1; round <= 3; ++round) {
    Objects objects;
    {
      const Sleeper holder([&] { objects = get_many(pool, 64); }, [&] { pool.put(objects[0]); });
      EXPECT_TRUE(pool.try_get() == nullptr && pool.try_get() == nullptr);
      EXPECT_EQ(calls, round - 1);
    }
    EXPECT_EQ(calls, round);
    pool.put_bulk(std::span(objects).subspan(1));
    EXPECT_EQ(calls, round);
  }
}

TEST(PoolThreads, NonEmptyMayGet) {
  static RawPool* pool;
  static void* got;
  RawPool only(64, {.max_objects = 1, .non_empty = [](void*) { got = pool->try_get(); }});
  pool = &only;
  void* object = get_all(only).at(0);
  only.put(object);
  ASSERT_EQ(got, object);
  only.put(object);
}

TEST(PoolThreads, ThreadStoppedInAHookBlocksNoOther) {
  struct Gate {
    std::atomic<bool> first = true;
    std::latch entered{1};
    std::latch released{1};
    std::atomic<int> calls = 0;
  } gate;
  RawPool pool(kChunk / 4,
               {.max_objects = 8,
                .chunk_bytes = kChunk,
                .flags = MPND_POOL_NO_LEAK_REPORT,
                .context = &gate,
                .chunk_added =
                    [](void* context, mpnd_chunk*) {
                      Gate& stop = *static_cast<Gate*>(context);
                      if (!stop.first.exchange(false)) return 0;
                      stop.entered.count_down();
                      stop.released.wait();
                      return 0;
                    },
                .non_empty = [](void* context) { ++static_cast<Gate*>(context)->calls; }});
  std::jthread stopped([&] { get_many(pool, 1); });
  gate.entered.wait();
  EXPECT_EQ(get_all(pool).size(), 4);
  gate.released.count_down();
  stopped.join();
  EXPECT_EQ(gate.calls, 1);
  EXPECT_EQ(get_all(pool).size(), 3);
}

TEST(PoolThreads, PoolMayBeDestroyedWhileThreadsHaveCaches) {
  std::optional<RawPool> pool(64);
  mpnd_pool stale = pool->handle();
  const auto use = [&] { pool->put(pool->get()); };
  const Sleeper only_exits(use);
  const Sleeper goes_on(use, [&] {
    void* object = nullptr;
    EXPECT_STATUS(mpnd_pool_get(stale, &object), MPND_ERR_HANDLE);
    EXPECT_OK(mpnd_thread_flush());
    use();
  });
  pool.emplace(128);
}

TEST(PoolThreads, DestructorsOfThreadLocalsMayPut) {
  millpond::Pool<int> pool;
  std::jthread([&] { thread_local const auto kept = pool.make(1); }).join();
  EXPECT_EQ(pool.stats().held_objects, 0);
}

TEST(PoolThreads, CheckingModeLetsOneOfTwoRacingPutsSucceed) {
  const ScopedSetting checking("MPND_POOL_CHECK", "on");
  RawPool pool(8);
  std::atomic<size_t> puts = 0;
  const Objects objects = get_many(pool, kRounds);
  on_threads([&](unsigned) {
    for (void* object : objects) puts += mpnd_pool_put(pool.handle(), object) == MPND_OK ? 1 : 0;
  });
  EXPECT_EQ(puts, kRounds);
  const Objects again = get_many(pool, kRounds);
  EXPECT_EQ(distinct(again), kRounds);
  pool.put_bulk(again);
}

/// From a pool that has a free object. That get may fail only once a thread has been kept off the
/// CPU for long with objects in its hands, which some get must have waited to find out.
void* get_patiently(RawPool& pool, std::atomic<bool>& stalled) {
  using namespace std::chrono_literals;
  for (;;) {
    const auto start = Clock::now();
    if (void* object = pool.try_get()) return object;
    if (Clock::now() - start > 50ms) stalled = true;
    for (int nap = 0; !stalled && nap < 5000; ++nap) std::this_thread::sleep_for(1ms);
    EXPECT_TRUE(stalled.exchange(true)) << "a get failed while an object was free";
  }
}

/// Threads swap objects through a mailbox, and never want more than the pool has, which is
/// forever scarce, robbed and trimmed.
void stress(size_t each, uint64_t flags) {
  const size_t most = kThreads * each + 1;
  RawPool pool(512, {.max_objects = most, .chunk_bytes = 4096, .flags = flags});
  std::atomic<void*> mailbox = pool.get();
  std::atomic<bool> stalled = false;
  on_threads([&](unsigned thread) {
    for (size_t round = 0; round < kRounds / 4 / each; ++round) {
      Objects objects(1 + (round * 7 + thread) % each);
      for (void*& object : objects) {
        object = get_patiently(pool, stalled);
        *static_cast<size_t*>(object) = thread;
      }
      if (round % 8 == 0) std::this_thread::yield();
      for (void* object : objects) ASSERT_EQ(*static_cast<size_t*>(object), thread);
      objects[0] = mailbox.exchange(objects[0]);
      for (void* object : std::span(objects).first(objects.size() / 2)) pool.put(object);
      pool.put_bulk(std::span(objects).subspan(objects.size() / 2));
      if (round % 32 == thread) pool.trim();
      if (round % 64 == thread) mpnd_thread_flush();
    }
  });
  pool.put(mailbox);
  const Objects all = get_all(pool);
  EXPECT_EQ(std::pair(all.size(), distinct(all)), std::pair(most, most));
  pool.put_bulk(all);
}

TEST(PoolThreads, StressLosesAndSharesNoObject) {
  for (const size_t each : {1, 6, 50}) stress(each, 0);
  stress(6, MPND_POOL_NO_CACHES);
}

TEST(PoolThreads, SameResultsWhereMembarrierIsDenied) {
  in_own_process([] {
    deny(SYS_membarrier);
    take_back_from_sleeper();
    stress(6, 0);
  });
}

}  // namespace
}  // namespace mpnd::test
