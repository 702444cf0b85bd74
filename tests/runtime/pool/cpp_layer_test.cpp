#include <list>

#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

struct alignas(256) Counted {
  explicit Counted(std::shared_ptr<int> shared) : count(std::move(shared)) {
    if (count == nullptr) throw std::invalid_argument("no count");
  }
  std::shared_ptr<int> count;
};

TEST(TypedPool, PointersOwnTheirObjects) {
  const auto count = std::make_shared<int>();
  millpond::Pool<Counted> first({.max_objects = 1});
  auto pointer = first.make(count);
  millpond::Pool<Counted> pool = std::move(first);
  const mpnd_handle handle = pool.handle_of(pointer.get());
  EXPECT_TRUE(address_of(pointer.get()) % 256 == 0 && pool.find(handle) == pointer.get());
  EXPECT_EQ(pool.try_make(count), nullptr);
  EXPECT_THROW(std::ignore = pool.make(count), millpond::Error);
  EXPECT_EQ(count.use_count(), 2);
  pointer.reset();
  EXPECT_TRUE(count.use_count() == 1 && pool.find(handle) == nullptr);
}

TEST(TypedPool, ConstructorThatThrowsLosesNoObject) {
  millpond::Pool<Counted> pool;
  EXPECT_THROW(std::ignore = pool.make(nullptr), std::invalid_argument);
  EXPECT_EQ(pool.stats().held_objects, 0);
}

TEST(MemoryResource, PoolsSmallRequestsAndPassesLargeOnesOn) {
  millpond::MemoryResource resource(1024, std::pmr::null_memory_resource());
  for (const size_t bytes : {0, 1, 16, 17, 1000, 1024}) {
    for (const size_t alignment : {1, 16, 512}) {
      void* object = resource.allocate(bytes, alignment);
      EXPECT_EQ(address_of(object) % alignment, 0);
      EXPECT_EQ(info_of(object).object_size, std::bit_ceil(std::max({bytes, alignment, 16UL})));
      resource.deallocate(object, bytes, alignment);
    }
  }
  EXPECT_THROW(std::ignore = resource.allocate(1025), std::bad_alloc);
  EXPECT_THROW(std::ignore = resource.allocate(8, 2048), std::bad_alloc);
  EXPECT_GT(resource.trim(), 0);
  const std::pmr::list<int> numbers({1, 2, 3}, &resource);
  EXPECT_NE(info_of(&numbers.back()).handle, 0);
}

}  // namespace
}  // namespace mpnd::test
