#include "runtime/pool/owned_pool.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

using Record = std::array<uint64_t, 25>;
using Records = OwnedPool<Record>;

TEST(OwnedPool, GrowsToItsMaximumAndFindsOnlyLiveHandles) {
  Records pool("records", 1000, read_settings());
  std::vector<Records::Slot> slots;
  for (Records::Slot slot = pool.get(); slot.object != nullptr; slot = pool.get()) {
    slot.object->fill(slot.handle);
    slots.push_back(slot);
  }
  ASSERT_EQ(slots.size(), 1000);
  for (const auto [object, handle] : slots) {
    ASSERT_TRUE(pool.find(handle) == object && object->front() == handle);
    pool.put(handle);
    ASSERT_EQ(pool.find(handle), nullptr);
    ASSERT_EQ(pool.get().object, object);
    ASSERT_EQ(pool.find(handle), nullptr);
  }
  EXPECT_TRUE(pool.find(0) == nullptr && pool.find(~uint64_t{0}) == nullptr);
}

TEST(OwnedPool, CommitsOnlyWhatItUsesAndIsInTheAccounts) {
  Records pool("records", 10'000'000, read_settings());
  const auto stats = [] { return Storage::stats_of("records"); };
  EXPECT_EQ(stats().committed_bytes + stats().metadata_bytes, 0);
  for (int count = 0; count < 3; ++count) pool.get();
  EXPECT_EQ(stats().held_bytes, 3 * sizeof(Record));
  EXPECT_LE(stats().committed_bytes, kChunk);
  pool.for_each_held([&](Records::Slot slot) {
    EXPECT_EQ(pool.find(slot.handle), slot.object);
    pool.put(slot.handle);
  });
  EXPECT_EQ(stats().held_objects, 0);
}

TEST(OwnedPool, AsanSeesWhichObjectsAreHeld) {
#ifdef __SANITIZE_ADDRESS__
  Records pool("records", 10, read_settings());
  const Records::Slot slot = pool.get();
  EXPECT_EQ(__asan_region_is_poisoned(slot.object, sizeof(Record)), nullptr);
  pool.put(slot.handle);
  EXPECT_TRUE(__asan_address_is_poisoned(slot.object));
#else
  GTEST_SKIP() << "needs ASan";
#endif
}

}  // namespace
}  // namespace mpnd::test
