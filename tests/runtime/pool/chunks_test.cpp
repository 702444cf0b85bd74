// Growing and trimming, and the hooks that go with them.
#include "tests/runtime/pool/helpers.hpp"

namespace mpnd::test {
namespace {

constexpr size_t kQuarter = kChunk / 4;

/// Writes a letter for each hook that runs: A and R for chunks, c and d for objects.
struct Hooks {
  std::string calls;
  size_t failing_call = 0;  ///< Counted from 1.
  int failure = 7;

  static int note(void* context, char letter) {
    Hooks& hooks = *static_cast<Hooks*>(context);
    hooks.calls += letter;
    return hooks.calls.size() == hooks.failing_call ? hooks.failure : 0;
  }

  /// For objects of kQuarter bytes: two chunks, the second half full.
  mpnd_pool_attributes attributes() {
    return {.max_objects = 6,
            .chunk_bytes = kChunk,
            .context = this,
            .chunk_added =
                [](void* context, mpnd_chunk* chunk) {
                  chunk->cookie = chunk->start;
                  return note(context, 'A');
                },
            .chunk_removed =
                [](void* context, const mpnd_chunk* chunk) {
                  note(context,
                       chunk->cookie == chunk->start && chunk->bytes == kChunk ? 'R' : '?');
                },
            .construct = [](void* context,
                            void* object) { return note(context, *new (object) char('c')); },
            .destruct =
                [](void* context, void* object) {
                  note(context, *static_cast<char*>(object) == 'c' ? 'd' : '?');
                }};
  }
};

size_t resident_pages(void* start, size_t bytes) {
  std::vector<unsigned char> pages(bytes / page_size());
  EXPECT_EQ(mincore(start, bytes, pages.data()), 0);
  return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

TEST(PoolChunks, HooksRunOnceAChunkAndOnceAnObject) {
  Hooks hooks;
  {
    RawPool pool(kQuarter, hooks.attributes());
    EXPECT_EQ(hooks.calls, "");
    pool.put_bulk(get_many(pool, 4));
    EXPECT_EQ(hooks.calls, "Acccc");
    const Objects objects = get_all(pool);
    EXPECT_EQ(std::exchange(hooks.calls, ""), "AccccAcc");
    for (void* object : objects) {
      EXPECT_EQ(address_of(info_of(object).cookie), address_of(object) / kChunk * kChunk);
    }
    pool.put_bulk(objects);
  }
  EXPECT_EQ(hooks.calls, "ddddRddR");
}

TEST(PoolChunks, FailingHookFailsTheCallAndIsUndone) {
  for (const auto& [call, undone] : {std::pair{1, "A"}, {2, "AcR"}, {4, "AcccddR"}}) {
    Hooks hooks{.failing_call = size_t(call)};
    RawPool pool(kQuarter, hooks.attributes());
    void* object = &hooks;
    EXPECT_STATUS(mpnd_pool_get(pool.handle(), &object), MPND_ERR_HOOK, "returned 7");
    EXPECT_TRUE(object == nullptr && pool.stats().objects == 0);
    EXPECT_EQ(hooks.calls, undone);
    const Objects objects = get_all(pool);
    EXPECT_EQ(distinct(objects), 6);
    pool.put_bulk(objects);
  }
}

TEST(PoolChunks, FailingHookFailsCreationAndBulkGet) {
  Hooks hooks{.failing_call = 6, .failure = MPND_ERR_LIMIT};
  mpnd_pool_attributes attributes = hooks.attributes();
  attributes.initial_objects = 6;
  EXPECT_STATUS(try_create(kQuarter, attributes), MPND_ERR_LIMIT, "chunk_added");
  EXPECT_EQ(std::exchange(hooks.calls, ""), "AccccAddddR");

  RawPool pool(kQuarter, hooks.attributes());
  Objects objects(6);
  EXPECT_STATUS(mpnd_pool_get_bulk(pool.handle(), 6, objects.data()), MPND_ERR_LIMIT);
  EXPECT_EQ(pool.stats().held_objects, 0);
}

TEST(PoolChunks, TrimGivesBackIdleChunksOnly) {
  RawPool pool(1024, {.max_objects = 256, .chunk_bytes = kChunk});
  Objects objects = get_all(pool);
  for (void* object : objects) std::memset(object, 1, 1024);
  std::ranges::sort(objects);
  void* kept = pick(objects, 100);
  const Sleeper cacher([&] { pool.put_bulk(objects); });

  EXPECT_EQ(pool.trim(), 3 * kChunk);
  EXPECT_EQ(resident_pages(objects[0], 4 * kChunk), kChunk / page_size());
  EXPECT_EQ(pool.stats().committed_bytes, kChunk);
  EXPECT_EQ(*static_cast<char*>(kept), 1);
  EXPECT_EQ(pool.trim(), 0);
  EXPECT_STATUS(mpnd_pool_put(pool.handle(), objects[0]), MPND_ERR_NOT_HELD);
  objects = get_all(pool);
  objects.push_back(kept);
  EXPECT_EQ(distinct(objects), 256);
  pool.put_bulk(objects);
}

TEST(PoolChunks, PagesAreTouchedOnlyByPrefault) {
  RawPool pool(kChunk, {.max_objects = 3, .chunk_bytes = kChunk});
  void* first = pool.get();
  EXPECT_EQ(resident_pages(first, 3 * kChunk), 0);
  pool.prefault(SIZE_MAX);
  EXPECT_EQ(resident_pages(first, 3 * kChunk), 2 * kChunk / page_size());
  pool.put(first);
}

TEST(PoolChunks, DeviceMemoryIsNeverTouched) {
  void* device = mmap(nullptr, 4 * kChunk, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  {
    RawPool pool(256, {.initial_objects = 1,
                       .flags = MPND_POOL_DEVICE_MEMORY,
                       .memory = device,
                       .memory_bytes = 4 * kChunk});
    const Objects objects = get_all(pool);
    EXPECT_EQ(distinct(objects), 1024);
    EXPECT_EQ(*std::ranges::min_element(objects), device);
    pool.put_bulk(objects);
    EXPECT_EQ(pool.trim(), 4 * kChunk);
  }
  EXPECT_EQ(resident_pages(device, 4 * kChunk), 0);
  munmap(device, 4 * kChunk);
}

TEST(PoolChunks, CallersMemoryIsNotDiscarded) {
  const Mapping memory = Mapping::anonymous(kChunk);
  {
    RawPool pool(kChunk, {.memory = memory.data(), .memory_bytes = kChunk});
    pool.put(std::memset(pool.get(), 9, kChunk));
    EXPECT_EQ(pool.trim(), kChunk);
  }
  EXPECT_EQ(memory.data()[kChunk - 1], std::byte{9});
}

/// The kernel's flags for the mapping around `address`.
std::string mapping_flags(const void* address) {
  std::ifstream lines("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(lines, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    if (std::sscanf(line.c_str(), "%lx-%lx ", &start, &end) == 2) {
      inside = address_of(address) - start < end - start;
    }
    if (inside && line.starts_with("VmFlags")) return line;
  }
  return "";
}

TEST(PoolChunks, OnlyALargePoolAsksForHugePages) {
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) {
    GTEST_SKIP() << "this kernel has no transparent huge pages";
  }
  const auto huge = [](const char* setting) {
    const ScopedSetting pages("MPND_HUGE_PAGES", setting);
    RawPool pool(2 << 20, {.flags = MPND_POOL_NO_LEAK_REPORT});
    std::string answers;
    for (void* object : get_many(pool, 2)) {
      answers += mapping_flags(object).find(" hg") != std::string::npos ? 'y' : 'n';
    }
    return answers;
  };
  EXPECT_EQ(huge("on"), "ny");
  EXPECT_EQ(huge("off"), "nn");
}

}  // namespace
}  // namespace mpnd::test
