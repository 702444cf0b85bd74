#include <gmock/gmock.h>

#include <millpond/cuda.hpp>

#include "tests/adapters/cuda/simulated_driver.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {
namespace {

using millpond::cuda::DevicePool;
using millpond::cuda::PinnedPool;

constexpr size_t kMiB = 1 << 20;

auto fails_with(mpnd_status status, const char* cause) {
  return testing::Throws<millpond::Error>(
      testing::AllOf(testing::Property(&millpond::Error::status, status),
                     testing::Property(&millpond::Error::what, testing::HasSubstr(cause))));
}

/// In a process of its own, since a process loads one driver. Nothing may be left behind.
void simulate(const std::function<void(Simulation&)>& body) {
  run_processes({.size = 1}, [&](Process&) {
    void* driver = dlopen(SIMULATED_DRIVER, RTLD_NOW);
    ASSERT_NE(driver, nullptr) << dlerror();
    auto& gpu = *static_cast<Simulation*>(dlsym(driver, "simulation"));
    body(gpu);
    EXPECT_THAT(gpu, testing::FieldsAre(testing::_, 0, 0, 0, 0, 0, 0));
  });
}

TEST(Cuda, WithoutDriverCreationSaysWhy) {
  run_processes({.size = 1}, [](Process&) {
    if (dlopen("libcuda.so.1", RTLD_NOW) != nullptr) Process::skip("this machine has a driver");
    EXPECT_THAT([] { PinnedPool(64); }, fails_with(MPND_ERR_UNAVAILABLE, "need a GPU"));
    EXPECT_THAT([] { DevicePool(64); }, fails_with(MPND_ERR_UNAVAILABLE, "libcuda.so.1"));
  });
}

template <class Pool>
void check_growth_and_trim(const size_t& usable_bytes) {
  Pool pool(kMiB, {.max_objects = 5});
  std::vector<void*> held;
  while (void* object = pool.get()) held.push_back(object);
  EXPECT_EQ(held.size(), 5);
  EXPECT_GE(usable_bytes, 5 * kMiB);
  for (void* object : held) pool.put(object);
  EXPECT_THAT([&] { pool.put(held[0]); }, fails_with(MPND_ERR_NOT_HELD, ""));
  EXPECT_OK(mpnd_pool_trim(pool.handle(), nullptr));
  EXPECT_EQ(usable_bytes, 0);
  pool.put(pool.get());
  EXPECT_GE(usable_bytes, kMiB);
}

TEST(SimulatedCuda, ChunksAreUsableFromGrowthToTrim) {
  simulate([](Simulation& gpu) {
    check_growth_and_trim<PinnedPool>(gpu.pinned_bytes);
    check_growth_and_trim<DevicePool>(gpu.mapped_bytes);
  });
}

TEST(SimulatedCuda, FailedGrowthNamesTheCallAndMayBeRetried) {
  simulate([](Simulation& gpu) {
    const auto check = [&](auto&& pool, const char* call) {
      gpu.failing = call;
      EXPECT_THAT([&] { std::ignore = pool.get(); }, fails_with(MPND_ERR_MEMORY, call));
      gpu.failing = {};
      pool.put(pool.get());
    };
    check(PinnedPool(100), "cuMemHostRegister");
    for (const char* call : {"cuCtxPushCurrent", "cuMemCreate", "cuMemMap", "cuMemSetAccess"}) {
      check(DevicePool(100), call);
    }
  });
}

TEST(SimulatedCuda, CallersHooksRunWithTheMemoryUsableAndMayFail) {
  simulate([](Simulation& gpu) {
    DevicePool pool(kMiB, {.context = &gpu, .chunk_added = [](void* context, mpnd_chunk* chunk) {
                             EXPECT_EQ(static_cast<Simulation*>(context)->mapped_bytes,
                                       chunk->bytes);
                             return 1;
                           }});
    EXPECT_THAT([&] { std::ignore = pool.get(); }, fails_with(MPND_ERR_HOOK, ""));
  });
}

TEST(SimulatedCuda, BadInputIsNamed) {
  simulate([](Simulation& gpu) {
    EXPECT_THAT([] { DevicePool(64, {}, 1); }, fails_with(MPND_ERR_RANGE, "no GPU 1"));
    EXPECT_THAT([] { DevicePool(SIZE_MAX); }, fails_with(MPND_ERR_RANGE, "cannot be reserved"));
    EXPECT_THAT([] { DevicePool(64, {.max_objects = size_t{1} << 63}); },
                fails_with(MPND_ERR_RANGE, "cannot be reserved"));
    EXPECT_THAT([] { DevicePool(0); }, fails_with(MPND_ERR_ARGUMENT, "size"));
    gpu.failing = "cuInit";
    EXPECT_THAT([] { PinnedPool(64); }, fails_with(MPND_ERR_UNAVAILABLE, "need a GPU"));
  });
}

}  // namespace
}  // namespace mpnd::test
