// Pools in a process that is limited, forked or unloads the library.
#include <dlfcn.h>

#include "runtime/pool/owned_pool.hpp"
#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

TEST(PoolHost, DefaultsShrinkToFitTheAddressSpace) {
  SKIP_IF_SANITIZED("a sanitizer needs unlimited address space");
  in_own_process([] {
    leave_address_space(256 * kMiB);
    std::vector<RawPool> pools;
    for (int count = 0; count < 10; ++count) {
      RawPool& pool = pools.emplace_back(256);
      pool.put_bulk(get_many(pool, 10'000));
    }
    OwnedPool<std::array<char, 256>> owned("owned", 100'000'000, read_settings());
    EXPECT_NE(owned.get().object, nullptr);
    EXPECT_STATUS(try_create(256, {.max_objects = 10'000'000}), MPND_ERR_MEMORY, "ulimit -v");
  });
}

TEST(PoolHost, RunningOutOfMemoryIsAnErrorAndPasses) {
  SKIP_IF_SANITIZED("a sanitizer needs unlimited memory");
  in_own_process([] {
    RawPool pool(64 << 20, {.max_objects = 1});
    const rlim_t before =
        limit(RLIMIT_DATA, memory_figure("/proc/self/status", "VmData:") + (8 << 20));
    void* object = nullptr;
    EXPECT_STATUS(mpnd_pool_get(pool.handle(), &object), MPND_ERR_MEMORY, "ulimit -d");
    limit(RLIMIT_DATA, before);
    pool.put(pool.get());
  });
}

TEST(PoolHost, LockingAllMemoryUnderALimitIsNamed) {
  SKIP_IF_SANITIZED("a sanitizer ignores mlockall");
  in_own_process([] {
    limit(RLIMIT_MEMLOCK, 4 * kMiB);
    constexpr uid_t kNobody = 65534;
    if ((geteuid() == 0 && setuid(kNobody) != 0) || mlockall(MCL_FUTURE) != 0) {
      Process::skip("this process cannot lock memory under a limit");
    }
    EXPECT_STATUS(try_create(256, {.max_objects = 1'000'000}), MPND_ERR_LIMIT, "ulimit -l");
    EXPECT_OK(try_create(256, {.max_objects = 100}));
  });
}

TEST(PoolHost, ChildOfAForkFindsNoLockHeld) {
  SKIP_IF_SANITIZED("a sanitizer's own locks do not survive such a fork");
  const std::array<void (*)(), 3> uses{[] { ok(mpnd_setting_set("MPND_SPIN", "1ms")); },
                                       [] { is(mpnd_ring_destroy(nullptr), MPND_ERR_HANDLE); },
                                       [] { ok(try_create(8, {.max_objects = 8})); }};
  for (const auto use : uses) {
    run_processes({.size = 1, .deadline = std::chrono::seconds(20)}, [&](Process&) {
      use();
      const std::jthread busy([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) use();
      });
      for (int child = 0; child < 50; ++child) in_child(use);
    });
  }
}

TEST(PoolHost, WorksWithoutHugePagesOrPlacement) {
  in_own_process([] {
    deny(SYS_mbind);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    RawPool pool(2 << 20, {.initial_objects = 2});
    const Objects objects = get_many(pool, 2);
    for (void* object : objects) std::memset(object, 1, 2 << 20);
    pool.put_bulk(objects);
    EXPECT_EQ(pool.trim(), 4 << 20);
  });
}

TEST(PoolHost, SteadyStateMakesNoSystemCall) {
  SKIP_IF_SANITIZED("a sanitizer makes system calls of its own");
  in_own_process([] {
    RawPool pool(256);
    Objects objects(3000);
    const auto cycle = [&] {
      for (void*& object : objects) object = pool.get();
      for (void* object : objects) pool.put(object);
    };
    std::atomic<uint64_t> calls = 0;
    count_system_calls(calls, [&] {
      cycle();
      const uint64_t to_warm_up = calls;
      for (int round = 0; round < 10; ++round) cycle();
      EXPECT_EQ(calls, to_warm_up);
      EXPECT_GT(to_warm_up, 0);
    });
  });
}

TEST(PoolHost, ForkedChildHasACopyAndTakesBackOtherThreadsCaches) {
  RawPool pool(64, {.max_objects = 32});
  int* kept = new (pool.get()) int(1);
  const Sleeper sleeper([&] { pool.put(pool.get()); });
  in_child([&] {
    *kept = 2;
    pool.put(kept);
    if (distinct(get_all(pool)) != 32 || try_create(8, {}) != MPND_OK) _exit(1);
  });
  EXPECT_EQ(*kept, 1);
  pool.put(kept);
}

TEST(PoolHost, ThreadsWithCachesOutliveDlclose) {
  SKIP_IF_SANITIZED("ASan objects to a second copy of the library");
  in_own_process([] {
    void* library = dlopen(SHARED_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(library, nullptr) << dlerror();
    auto* create =
        reinterpret_cast<decltype(&mpnd_pool_create)>(dlsym(library, "mpnd_pool_create"));
    auto* get = reinterpret_cast<decltype(&mpnd_pool_get)>(dlsym(library, "mpnd_pool_get"));
    mpnd_pool pool = nullptr;
    void* object = nullptr;
    ASSERT_EQ(create(64, nullptr, &pool), MPND_OK);
    const Sleeper sleeper([&] { EXPECT_EQ(get(pool, &object), MPND_OK); });
    EXPECT_EQ(dlclose(library), 0);
  });
}

}  // namespace
}  // namespace mpnd::test
