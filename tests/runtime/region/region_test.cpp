#include "runtime/region/region.hpp"

#include <barrier>
#include <optional>
#include <thread>

#include "tests/runtime/buffers/fixture.hpp"

namespace mpnd::test {
namespace {

TEST(Region, WrapsMemoryAsItIs) {
  std::array<std::byte, 100> memory{};
  const mpnd_region_info info = millpond::Region::wrap(std::span(memory).subspan(3)).info();
  EXPECT_EQ(info.base, &memory[3]);
  EXPECT_EQ(info.length, 97);
  EXPECT_FALSE(info.owns_memory);
  EXPECT_EQ(info.references, 1);
}

TEST(Region, MayBeEmpty) {
  EXPECT_TRUE(millpond::Region::wrap({}).bytes().empty());
  EXPECT_TRUE(millpond::Region::allocate(0).bytes().empty());
}

TEST(Region, AllocatedMemoryIsZeroedEachTimeAndGoesWithTheRegion) {
  const size_t before = backed_bytes();
  for (int round = 0; round < 2; ++round) {
    const auto region = millpond::Region::allocate(100'000);
    EXPECT_TRUE(region.info().owns_memory);
    EXPECT_GE(backed_bytes(), before + 100'000);
    EXPECT_EQ(Arena::offset_of(region.bytes().data(), 100'000).value_or(1) % page_size(), 0);
    EXPECT_TRUE(is_filled(region.bytes(), 0));
    fill(region.bytes(), 7);
  }
  EXPECT_EQ(backed_bytes(), before);
}

TEST(Region, LastReleaseDeregistersWhileTheMemoryIsStillThere) {
  Device device;
  auto first = millpond::Region::allocate(1);
  EXPECT_EQ(first.registration(device.registrar), first.bytes().data());
  auto second = first;
  EXPECT_EQ(second.info().references, 2);
  first = {};
  EXPECT_EQ(device.deregistered, 0);
  second = {};
  EXPECT_EQ(device.deregistered, 1);
}

TEST(Region, ReleaseTooManyCannotTakeAnOperationsCount) {
  Device device;
  mpnd_region region = nullptr;
  void* registration = nullptr;
  ASSERT_OK(mpnd_region_alloc(64, &region));
  ASSERT_OK(mpnd_region_register(region, device.registrar.handle(), &registration));
  RegionRef operation = find_region(region);
  mpnd_region_info info{};
  EXPECT_OK(mpnd_region_query(region, &info));
  EXPECT_EQ(info.references, 2);

  EXPECT_OK(mpnd_region_release(region));
  EXPECT_STATUS(mpnd_region_release(region), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_region_retain(region), MPND_ERR_HANDLE, "stale");
  EXPECT_EQ(device.deregistered, 0);
  operation.reset();
  EXPECT_EQ(device.deregistered, 1);
}

TEST(Region, NewRegionOverTheSameAddressesIsRegisteredAfresh) {
  Device device;
  std::array<std::byte, 64> memory{};
  for (int round = 1; round <= 2; ++round) {
    std::ignore = millpond::Region::wrap(memory).registration(device.registrar);
    EXPECT_EQ(device.registered, round);
    EXPECT_EQ(device.deregistered, round);
  }
}

TEST(Region, ThreadsThatRaceRegisterOnceWithEachRegistrar) {
  std::array<Device, 2> devices;
  const auto region = millpond::Region::allocate(64);
  std::barrier start(4);
  std::vector<std::jthread> threads(4);
  for (size_t index = 0; std::jthread & thread : threads) {
    thread = std::jthread([&, &device = devices[index++ % 2]] {
      start.arrive_and_wait();
      for (int round = 0; round < 100; ++round) {
        EXPECT_EQ(millpond::Region(region).registration(device.registrar), region.bytes().data());
      }
    });
  }
  threads.clear();
  EXPECT_THAT(devices, testing::Each(testing::Field(&Device::registered, 1)));
  EXPECT_EQ(region.info().references, 1);
}

TEST(Region, FailedRegistrationIsNotCachedAndKeepsNoCount) {
  Device device{.result = 12};
  const auto region = millpond::Region::allocate(64);
  void* registration = &device;
  EXPECT_STATUS(mpnd_region_register(region.handle(), device.registrar.handle(), &registration),
                MPND_ERR_HOOK, "returned 12");
  EXPECT_EQ(registration, nullptr);
  EXPECT_EQ(region.info().references, 1);
  device.result = 0;
  EXPECT_EQ(region.registration(device.registrar), region.bytes().data());
  EXPECT_EQ(device.registered, 1);
}

TEST(Region, DestroyedRegistrarUndoesItsOwnRegistrationsOnly) {
  Device leaving;
  Device staying;
  {
    const auto region = millpond::Region::allocate(64);
    std::ignore = region.registration(leaving.registrar);
    std::ignore = region.registration(staying.registrar);
    EXPECT_OK(mpnd_registrar_destroy(leaving.registrar.handle()));
    EXPECT_EQ(leaving.deregistered, 1);
    EXPECT_EQ(staying.deregistered, 0);
  }
  EXPECT_EQ(leaving.deregistered, 1);
  EXPECT_EQ(staying.deregistered, 1);
}

TEST(Region, HookMayReleaseAnotherRegion) {
  Device device;
  auto victim = millpond::Region::allocate(64);
  std::ignore = victim.registration(device.registrar);
  const millpond::Registrar evicting(
      {.context = &victim, .register_memory = [](void* context, void*, size_t, void**) {
         *static_cast<millpond::Region*>(context) = {};
         return 0;
       }});
  std::ignore = millpond::Region::allocate(64).registration(evicting);
  EXPECT_EQ(device.deregistered, 1);
}

TEST(Region, ForkedChildCannotReleaseOrDeregisterItsParents) {
  Device device;
  const auto region = millpond::Region::allocate(64);
  std::ignore = region.registration(device.registrar);
  fill(region.bytes(), 5);
  in_own_process([&] {
    EXPECT_STATUS(mpnd_region_release(region.handle()), MPND_ERR_HANDLE);
    EXPECT_STATUS(mpnd_registrar_destroy(device.registrar.handle()), MPND_ERR_HANDLE);
    EXPECT_EQ(device.deregistered, 0);
    fill(millpond::Region::allocate(64).bytes(), 6);
  });
  EXPECT_TRUE(is_filled(region.bytes(), 5));
}

TEST(Region, BadInputIsNamed) {
  Device device;
  mpnd_region region = nullptr;
  mpnd_registrar registrar = nullptr;
  void* registration = nullptr;
  EXPECT_STATUS(mpnd_region_wrap(nullptr, 1, &region), MPND_ERR_ARGUMENT, "base");
  EXPECT_STATUS(mpnd_region_wrap(&device, SIZE_MAX, &region), MPND_ERR_RANGE, "end of memory");
  EXPECT_STATUS(mpnd_region_alloc(1, nullptr), MPND_ERR_ARGUMENT, "region");
  EXPECT_STATUS(mpnd_region_alloc(SIZE_MAX, &region), MPND_ERR_LIMIT, "MPND_ARENA_MAX");
  EXPECT_STATUS(mpnd_region_release(nullptr), MPND_ERR_HANDLE, "null");
  EXPECT_STATUS(mpnd_region_retain(reinterpret_cast<mpnd_region>(device.registrar.handle())),
                MPND_ERR_HANDLE, "invented");
  EXPECT_STATUS(mpnd_registrar_create(nullptr, &registrar), MPND_ERR_ARGUMENT, "register_memory");
  EXPECT_STATUS(mpnd_buffer_register(&device, device.registrar.handle(), &registration),
                MPND_ERR_FOREIGN, "wrap other memory");
}

}  // namespace
}  // namespace mpnd::test
