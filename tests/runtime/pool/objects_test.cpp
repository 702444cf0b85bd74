// Get, put, handles and bad input, on one thread.
#include <map>

#include "runtime/pool/generations.hpp"
#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

TEST(Pool, ObjectsOfAnySizeAreAlignedAndApart) {
  struct Shape {
    size_t size, asked, expected;
  };
  for (const Shape shape : {Shape{1, 0, 1},
                            {24, 0, 8},
                            {1000, 0, 8},
                            {192, 0, 64},
                            {4097, 0, 1},
                            {10, 256, 256},
                            {100, 1 << 22, 1 << 22},
                            {(1 << 20) + 1, 0, 1}}) {
    const size_t count = shape.size + shape.asked < 5000 ? 700 : 3;
    RawPool pool(shape.size, {.alignment = shape.asked, .max_objects = count});
    Objects objects = get_all(pool);
    ASSERT_EQ(objects.size(), count);
    std::ranges::sort(objects);
    for (uintptr_t end = 0; void* object : objects) {
      ASSERT_EQ(address_of(object) % shape.expected, 0) << shape.size;
      ASSERT_GE(address_of(object), std::exchange(end, address_of(object) + shape.size));
      std::memset(object, 1, shape.size);
    }
    pool.put_bulk(objects);
  }
}

TEST(Pool, OnlyTheStartOfAHeldObjectCanBePut) {
  for (const size_t size : {8, 24, 256, 1000}) {
    RawPool pool(size, {.purpose = "cells", .max_objects = 8});
    RawPool other(size);
    const Objects objects = get_all(pool);
    auto* first = static_cast<char*>(*std::ranges::min_element(objects));
    for (uintptr_t address = address_of(first) - 2 * size; address < address_of(first) + 10 * size;
         ++address) {
      void* pointer = reinterpret_cast<void*>(address);
      if (std::ranges::count(objects, pointer) > 0) continue;
      ASSERT_EQ(mpnd_pool_put(pool.handle(), pointer), MPND_ERR_FOREIGN);
    }
    EXPECT_STATUS(mpnd_pool_put(pool.handle(), first + 1), MPND_ERR_FOREIGN, "inside");
    EXPECT_STATUS(mpnd_pool_put(pool.handle(), nullptr), MPND_ERR_FOREIGN, "\"cells\"");
    EXPECT_STATUS(mpnd_pool_put(other.handle(), first), MPND_ERR_FOREIGN);
    pool.put_bulk(objects);
    EXPECT_STATUS(mpnd_pool_put(pool.handle(), first), MPND_ERR_NOT_HELD, "already free");
    const Objects again = get_all(pool);
    EXPECT_EQ(std::pair(again.size(), distinct(again)), std::pair(8UL, 8UL));
    pool.put_bulk(again);
  }
}

TEST(Pool, PutFindsThePoolByAddress) {
  std::vector<RawPool> pools;
  Objects objects;
  // More pools than a thread has recent lanes, taken in turn.
  for (size_t size = 8; size <= 320; size += 8) pools.push_back(RawPool(size, {.max_objects = 9}));
  for (int round = 0; round < 3; ++round) {
    for (RawPool& pool : pools) objects.push_back(pool.get());
  }
  for (void* object : objects) EXPECT_OK(mpnd_object_put(object));
  for (const RawPool& pool : pools) EXPECT_EQ(pool.stats().held_objects, 0);
  EXPECT_STATUS(mpnd_object_put(objects[0]), MPND_ERR_NOT_HELD);
  EXPECT_STATUS(mpnd_object_put(&pools), MPND_ERR_FOREIGN, "any pool");
  pools.clear();
  EXPECT_STATUS(mpnd_object_put(objects[0]), MPND_ERR_FOREIGN);
}

TEST(Pool, HandleNamesAnObjectFromGetToPut) {
  RawPool pool(64, {.max_objects = 1});
  void* object = pool.get();
  const mpnd_handle handle = pool.handle_of(object);
  EXPECT_EQ(pool.find(handle), object);
  for (int bit = 0; bit < 64; ++bit) EXPECT_EQ(pool.find(handle ^ 1ULL << bit), nullptr) << bit;
  EXPECT_EQ(pool.find(0), nullptr);
  pool.put(object);

  void* found = &found;
  mpnd_handle none = 1;
  EXPECT_STATUS(mpnd_pool_find(pool.handle(), handle, &found), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_pool_handle(pool.handle(), object, &none), MPND_ERR_NOT_HELD);
  EXPECT_TRUE(found == nullptr && none == 0);
  ASSERT_EQ(pool.get(), object);
  EXPECT_EQ(pool.find(handle), nullptr);
  pool.put(object);
}

TEST(Pool, HandlesAreSeededPerPoolAndOutliveTrims) {
  std::set<mpnd_handle> handles;
  for (int pools = 0; pools < 3; ++pools) {
    RawPool pool(64, {.max_objects = 1});
    for (int trims = 0; trims < 3; ++trims) {
      void* object = pool.get();
      handles.insert(pool.handle_of(object));
      pool.put(object);
      ASSERT_GT(pool.trim(), 0);
    }
  }
  EXPECT_EQ(handles.size(), 9);
}

TEST(Pool, GenerationFillsTheHandleAndWraps) {
  for (const size_t objects : {1, 1000, (1 << 26) - 1}) {
    Generations::Word word{0};
    const Generations generations(&word, objects);
    const uint64_t step = std::max<uint64_t>(std::bit_ceil(objects + 1), 128);
    generations.introduce(0, Home{5}, std::rotr(-2 * step, std::countr_zero(step / 128)));
    const uint64_t last = generations.handle(0, generations.advance(0));
    EXPECT_EQ(last, -step);
    generations.advance(0);
    EXPECT_FALSE(generations.is_live(last) || generations.is_live(0));
    generations.set_link(0, objects);
    EXPECT_EQ(generations.link(0), objects);
    generations.set_home(0, Home{5});
    EXPECT_EQ(generations.handle(0, generations.advance(0)), step);
    EXPECT_TRUE(generations.is_live(step) && Generations::home(word) == Home{5});
  }
}

TEST(Pool, ObjectsAreFoundByIndexAndByAddress) {
  RawPool pool(48, {.max_objects = 100'000});
  const Objects objects = get_many(pool, 3);
  const mpnd_object_info info = info_of(static_cast<char*>(objects[2]) + 47);
  EXPECT_TRUE(info.pool == pool.handle() && info.object == objects[2] && info.object_size == 48);
  EXPECT_EQ(info.handle, pool.handle_of(objects[2]));
  void* found = nullptr;
  EXPECT_OK(mpnd_pool_at(pool.handle(), info.index, &found));
  EXPECT_EQ(found, objects[2]);
  pool.put_bulk(objects);
  EXPECT_EQ(info_of(objects[2]).handle, 0);
  EXPECT_STATUS(mpnd_pool_at(pool.handle(), info.index, &found), MPND_ERR_NOT_HELD);
  EXPECT_STATUS(mpnd_pool_at(pool.handle(), 99'999, &found), MPND_ERR_NOT_HELD);
  EXPECT_STATUS(mpnd_pool_at(pool.handle(), 100'000, &found), MPND_ERR_RANGE);
  pool.trim();
  mpnd_object_info none{};
  EXPECT_STATUS(mpnd_object_describe(objects[2], &none), MPND_ERR_FOREIGN);
}

TEST(Pool, BulkGetTakesAllOrNone) {
  std::atomic<int> calls = 0;
  RawPool pool(32, {.max_objects = 5000, .context = &calls, .non_empty = count_call});
  void* one = pool.get();
  Objects objects(5001);
  EXPECT_STATUS(mpnd_pool_get_bulk(pool.handle(), 5001, objects.data()), MPND_ERR_RANGE);
  objects.pop_back();
  EXPECT_STATUS(mpnd_pool_get_bulk(pool.handle(), 5000, objects.data()), MPND_ERR_EMPTY);
  EXPECT_EQ(std::pair(pool.stats().held_objects, calls.load()), std::pair(1UL, 0));
  pool.put(one);
  EXPECT_EQ(calls, 1);
  pool.get_bulk(objects);
  EXPECT_EQ(distinct(objects), 5000);
  pool.put_bulk(objects);
  EXPECT_OK(mpnd_pool_get_bulk(pool.handle(), 0, nullptr));
}

TEST(Pool, BulkPutPutsAllThatItCan) {
  RawPool pool(32);
  Objects objects = get_many(pool, 1000);
  objects.insert(objects.begin() + 10, {&pool, objects[9]});
  EXPECT_STATUS(mpnd_pool_put_bulk(pool.handle(), objects.size(), objects.data()),
                MPND_ERR_NOT_HELD);
  EXPECT_EQ(pool.stats().held_objects, 0);
}

TEST(Pool, ImpossibleAttributesAreNamed) {
  const Mapping memory = Mapping::anonymous(kChunk);
  EXPECT_STATUS(try_create(0, {}), MPND_ERR_ARGUMENT, "size is 0");
  EXPECT_STATUS(try_create(SIZE_MAX, {}), MPND_ERR_RANGE, "object size");
  EXPECT_STATUS(try_create(8, {.alignment = 24}), MPND_ERR_ARGUMENT, "alignment");
  EXPECT_STATUS(try_create(8, {.chunk_bytes = 1ULL << 63}), MPND_ERR_ARGUMENT, "chunk_bytes");
  EXPECT_STATUS(try_create(8, {.max_objects = SIZE_MAX}), MPND_ERR_RANGE, "limits");
  EXPECT_STATUS(try_create(1ULL << 40, {.max_objects = 1 << 24}), MPND_ERR_RANGE, "limits");
  EXPECT_STATUS(try_create(8, {.max_objects = 1, .initial_objects = 2}), MPND_ERR_RANGE, "initial");
  EXPECT_STATUS(try_create(8, {.flags = 64}), MPND_ERR_ARGUMENT, "flags");
  EXPECT_STATUS(try_create(8, {.memory_bytes = kChunk}), MPND_ERR_ARGUMENT, "memory");
  EXPECT_STATUS(try_create(8, {.memory = memory.data() + 8, .memory_bytes = 4096}),
                MPND_ERR_ARGUMENT, "aligned");
  EXPECT_STATUS(try_create(2 * kChunk, {.memory = memory.data(), .memory_bytes = kChunk}),
                MPND_ERR_RANGE, "room");
  const RawPool first(8, {.purpose = "first", .memory = memory.data(), .memory_bytes = kChunk});
  EXPECT_STATUS(try_create(8, {.memory = memory.data(), .memory_bytes = kChunk}), MPND_ERR_ARGUMENT,
                "overlaps that of pool \"first\"");
}

TEST(Pool, NullAndStalePoolsAreErrors) {
  mpnd_pool stale = nullptr;
  void* object = nullptr;
  {
    RawPool pool(8);
    stale = pool.handle();
    pool.put(object = pool.get());
    EXPECT_STATUS(mpnd_pool_get(stale, nullptr), MPND_ERR_ARGUMENT, "null");
    EXPECT_STATUS(mpnd_pool_put_bulk(stale, 1, nullptr), MPND_ERR_ARGUMENT, "null");
    mpnd_pool_stats unsized{};
    EXPECT_STATUS(mpnd_pool_get_stats(stale, &unsized), MPND_ERR_ARGUMENT, "size");
  }
  const RawPool successor(8);
  for (mpnd_pool pool : {stale, mpnd_pool{}, reinterpret_cast<mpnd_pool>(~uintptr_t{0})}) {
    EXPECT_STATUS(mpnd_pool_put(pool, object), MPND_ERR_HANDLE, "pool handle");
    EXPECT_STATUS(mpnd_pool_get(pool, &object), MPND_ERR_HANDLE);
    EXPECT_STATUS(mpnd_pool_get_bulk(pool, 1, &object), MPND_ERR_HANDLE);
    EXPECT_STATUS(mpnd_pool_trim(pool, nullptr), MPND_ERR_HANDLE);
    EXPECT_STATUS(mpnd_pool_destroy(pool), MPND_ERR_HANDLE);
  }
}

TEST(Pool, BytesAreAccountedByPurpose) {
  RawPool small(128, {.purpose = "mine", .max_objects = 1024, .chunk_bytes = kChunk});
  RawPool large(kChunk, {.purpose = "mine", .max_objects = 4});
  const RawPool unrelated(8, {.purpose = "yours", .initial_objects = 1});
  const Objects objects{small.get(), small.get(), large.get()};
  mpnd_pool_stats sum{.size = sizeof sum};
  ASSERT_OK(mpnd_purpose_get_stats("mine", &sum));
  EXPECT_EQ((std::vector{sum.pools, sum.max_objects, sum.objects, sum.held_objects, sum.held_bytes,
                         sum.committed_bytes, sum.reserved_bytes}),
            (std::vector<size_t>{2, 1028, 513, 3, kChunk + 256, 2 * kChunk, 6 * kChunk}));
  EXPECT_GT(sum.metadata_bytes, 513 * sizeof(uint64_t));
  ASSERT_OK(mpnd_purpose_get_stats(nullptr, &sum));
  EXPECT_GE(sum.pools, 3);
  for (void* object : objects) EXPECT_OK(mpnd_object_put(object));
}

TEST(Pool, DestructionReportsLeaks) {
  const auto report = [](uint64_t flags, size_t held) {
    testing::internal::CaptureStderr();
    {
      RawPool pool(100, {.purpose = "leaky", .flags = flags});
      get_many(pool, held);
    }
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_NE(report(0, 3).find("\"leaky\" was destroyed with 3 of its objects (300 bytes)"),
            std::string::npos);
  EXPECT_EQ(report(0, 0) + report(MPND_POOL_NO_LEAK_REPORT, 3), "");
}

TEST(Pool, BehavesAsASetOfObjects) {
  for_all_scripts([](const Script& script) {
    const size_t most = 1 + script.size() % 300;
    RawPool pool(512, {.max_objects = most,
                       .chunk_bytes = 4096,
                       .flags = MPND_POOL_NO_LEAK_REPORT | (script.size() & MPND_POOL_NO_CACHES)});
    Objects held;
    std::map<void*, mpnd_handle> handles;
    std::vector<mpnd_handle> stale{0};
    for (const uint16_t number : script) {
      const size_t choice = number / 16;
      const size_t operation = number % 16;
      Objects some(std::min(choice % 2 == 0 ? 1 : choice % 40, most));
      if (operation < 7) {
        const mpnd_status status =
            some.size() == 1 ? mpnd_pool_get(pool.handle(), some.data())
                             : mpnd_pool_get_bulk(pool.handle(), some.size(), some.data());
        RC_ASSERT(status == (held.size() + some.size() <= most ? MPND_OK : MPND_ERR_EMPTY));
        for (void* object : status == MPND_OK ? some : Objects()) {
          RC_ASSERT(handles.emplace(object, pool.handle_of(object)).second);
          held.push_back(new (object) void*(object));
        }
      } else if (operation < 14) {
        some.resize(std::min(some.size(), held.size()));
        for (void*& object : some) {
          object = pick(held, choice);
          stale.push_back(handles.extract(object).mapped());
          RC_ASSERT(address_of(*static_cast<void**>(object)) == address_of(object));
          RC_ASSERT(address_of(pool.find(stale.back())) == address_of(object));
        }
        some.size() == 1 ? pool.put(some[0]) : pool.put_bulk(some);
      } else if (operation == 14) {
        pool.trim();
        RC_ASSERT(pool.stats().objects <= held.size() * (page_size() / 512));
      } else {
        mpnd_thread_flush();
        RC_ASSERT(pool.stats().held_objects == held.size());
      }
      RC_ASSERT(address_of(pool.find(stale[choice % stale.size()])) == 0U);
    }
  });
}

}  // namespace
}  // namespace mpnd::test
