#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <millpond/doorbell.hpp>
#include <set>

#include "tests/runtime/blocks/drivers.hpp"

namespace mpnd::test {
namespace {

using Small = std::array<uint64_t, 2>;
using Large = std::array<uint64_t, 8>;
constexpr size_t kPage = MPND_DOORBELL_PAGE_SIZE;

template <class T>
auto allocate(millpond::Doorbells<T>& doorbells, size_t count) {
  std::vector<typename millpond::Doorbells<T>::Record> records(count);
  for (auto& record : records) record = doorbells.allocate();
  return records;
}

/// Hooks that note which pages are registered, and supply those in `own`, if there are any.
struct Registry {
  std::vector<void*> own;
  int result = 0;
  uint64_t added = 0;
  std::set<uint64_t> cookies;

  mpnd_doorbells_attributes attributes() {
    return {.hooks_own_pages = !own.empty(),
            .context = this,
            .page_added =
                [](void* context, mpnd_doorbell_page* page) {
                  auto& self = *static_cast<Registry*>(context);
                  if (self.result != 0) return self.result;
                  if (!self.own.empty()) page->start = self.own.at(self.added);
                  page->cookie = ++self.added;
                  self.cookies.insert(page->cookie);
                  return 0;
                },
            .page_removed =
                [](void* context, const mpnd_doorbell_page* page) {
                  EXPECT_EQ(static_cast<Registry*>(context)->cookies.erase(page->cookie), 1);
                }};
  }
};

template <class T>
void expect_packed_and_zeroed() {
  millpond::Doorbells<T> doorbells;
  for (int round = 0; round < 2; ++round) {
    const auto records = allocate(doorbells, kPage / sizeof(T));
    EXPECT_EQ(doorbells.pages(), 1);
    for (const auto& record : records) {
      EXPECT_EQ(address_of(record.get()) % sizeof(T), 0);
      EXPECT_EQ(*record, T{});
      record->fill(UINT64_MAX);
    }
  }
}

TEST(Doorbell, SmallRecordsFillAPageAndComeZeroedEachTime) { expect_packed_and_zeroed<Small>(); }
TEST(Doorbell, CacheLinesFillAPageAndComeZeroedEachTime) { expect_packed_and_zeroed<Large>(); }

TEST(Doorbell, EmptyPagesAreDeregisteredButForOneSpare) {
  Registry registry;
  {
    millpond::Doorbells<Large> doorbells(registry.attributes());
    auto records = allocate(doorbells, 5 * 64);
    EXPECT_EQ(registry.cookies.size(), 5);
    EXPECT_EQ(doorbells.page_of(records.back()).cookie, 5);
    records.resize(1);
    EXPECT_EQ(registry.cookies.size(), 2);
    records.clear();
    EXPECT_EQ(registry.cookies.size(), 1);
    EXPECT_EQ(doorbells.pages(), 1);
  }
  EXPECT_TRUE(registry.cookies.empty());
}

TEST(Doorbell, UseThatHoversAtAPagesEdgeRegistersNothingMore) {
  Registry registry;
  millpond::Doorbells<Large> doorbells(registry.attributes());
  const auto full_page = allocate(doorbells, 64);
  for (int round = 0; round < 100; ++round) allocate(doorbells, 1);
  EXPECT_EQ(registry.added, 2);
}

TEST(Doorbell, DirtyPagesFourGibibytesApartAreToldApartAndZeroed) {
  constexpr size_t kApart = size_t{1} << 32;
  auto* space = static_cast<char*>(mmap(nullptr, kApart + kPage, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (space == MAP_FAILED) GTEST_SKIP() << "no room for 4 GiB of addresses";
  Registry registry{.own = {space, space + kApart}};
  for (void* page : registry.own) std::memset(page, 0xff, kPage);
  {
    millpond::Doorbells<Large> doorbells(registry.attributes());
    auto records = allocate(doorbells, 65);
    EXPECT_EQ(address_of(records[64].get()) - address_of(records[0].get()), kApart);
    EXPECT_EQ(*records[64], Large{});
    EXPECT_OK(mpnd_doorbell_free(doorbells.handle(), records[64].release()));
    EXPECT_STATUS(mpnd_doorbell_free(doorbells.handle(), space + kApart), MPND_ERR_NOT_HELD);
    EXPECT_OK(mpnd_doorbell_free(doorbells.handle(), records[0].release()));
  }
  munmap(space, kApart + kPage);
}

TEST(Doorbell, BadFreesAreNamedAndFreeNothing) {
  millpond::Doorbells<Large> doorbells;
  millpond::Doorbells<Large> others;
  const auto held = doorbells.allocate();
  const auto foreign = others.allocate();
  void* freed = doorbells.allocate().release();
  const auto free = [&](void* record) { return mpnd_doorbell_free(doorbells.handle(), record); };
  EXPECT_OK(free(freed));
  EXPECT_STATUS(free(freed), MPND_ERR_NOT_HELD, "already free");
  EXPECT_STATUS(free(&held->at(2)), MPND_ERR_FOREIGN, "not the start");
  EXPECT_STATUS(free(foreign.get()), MPND_ERR_FOREIGN);
  EXPECT_STATUS(free(nullptr), MPND_ERR_FOREIGN);
  mpnd_doorbell_page page;
  EXPECT_STATUS(mpnd_doorbell_page_of(doorbells.handle(), foreign.get(), &page), MPND_ERR_FOREIGN);
  for (const auto& record : allocate(doorbells, 63)) EXPECT_NE(record, held);
  EXPECT_EQ(doorbells.pages(), 1);
}

TEST(Doorbell, AFailingHookOrTheLimitRefusesOnlyThatAllocation) {
  Registry registry{.result = 7};
  mpnd_doorbells_attributes attributes = registry.attributes();
  attributes.max_pages = 1;
  millpond::Doorbells<Large> doorbells(attributes);
  void* record = nullptr;
  EXPECT_STATUS(mpnd_doorbell_alloc(doorbells.handle(), &record), MPND_ERR_HOOK, "returned 7");
  EXPECT_EQ(doorbells.pages(), 0);
  registry.result = 0;
  auto records = allocate(doorbells, 64);
  EXPECT_STATUS(mpnd_doorbell_alloc(doorbells.handle(), &record), MPND_ERR_LIMIT, "max_pages");
  records.pop_back();
  EXPECT_TRUE(doorbells.allocate());
}

TEST(Doorbell, AMisalignedPageIsHandedBackToItsHook) {
  Registry registry{.own = {reinterpret_cast<void*>(kPage + 64)}};
  const millpond::Doorbells<Small> doorbells(registry.attributes());
  void* record = nullptr;
  EXPECT_STATUS(mpnd_doorbell_alloc(doorbells.handle(), &record), MPND_ERR_HOOK, "aligned");
  EXPECT_TRUE(registry.cookies.empty());
}

TEST(Doorbell, BadAttributesAndHandlesAreNamed) {
  const auto create = [](mpnd_doorbells_attributes attributes) {
    attributes.size = sizeof attributes;
    mpnd_doorbells doorbells = nullptr;
    return mpnd_doorbells_create(&attributes, &doorbells);
  };
  EXPECT_STATUS(create({.record_size = 32}), MPND_ERR_ARGUMENT, "16 or 64");
  EXPECT_STATUS(create({.max_pages = UINT32_MAX}), MPND_ERR_RANGE, "max_pages");
  EXPECT_STATUS(create({.hooks_own_pages = true}), MPND_ERR_ARGUMENT, "page_added");
  void* record = nullptr;
  const mpnd_doorbells stale = millpond::Doorbells<Small>().handle();
  EXPECT_STATUS(mpnd_doorbell_alloc(stale, &record), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_doorbell_free(nullptr, record), MPND_ERR_HANDLE, "null");
}

TEST(Doorbell, AnyScriptKeepsRecordsApartAndAtMostOnePageEmpty) {
  for_all_scripts([](const Script& script) {
    millpond::Doorbells<Large> doorbells;
    std::vector<millpond::Doorbells<Large>::Record> held;
    std::map<uintptr_t, size_t> held_in_page;
    // Short runs of one operation would never empty a page.
    for (const unsigned step : std::span(script).first(script.size() / 30)) {
      for (unsigned count = step / 2 % 150; count > 0; --count) {
        if (step % 2 == 0) {
          const size_t pages = doorbells.pages();
          Large& record = *held.emplace_back(doorbells.allocate());
          RC_ASSERT(record[0] == 0U);
          record[0] = address_of(&record);
          ++held_in_page[address_of(&record) / kPage];
          RC_ASSERT(doorbells.pages() == std::max(pages, (held.size() + 63) / 64));
        } else if (!held.empty()) {
          const auto record = pick(held, step);
          RC_ASSERT(record->front() == address_of(record.get()));
          const uintptr_t page = address_of(record.get()) / kPage;
          if (--held_in_page[page] == 0) held_in_page.erase(page);
        }
      }
      RC_ASSERT(doorbells.pages() - held_in_page.size() <= 1U);
    }
  });
}

TEST(DoorbellStress, PagesComeAndGoUnderThreadsThatHoldRecords) {
  millpond::Doorbells<Large> doorbells;
  on_threads([&](unsigned thread) {
    for (unsigned round = 0; round < kRounds / 100; ++round) {
      const auto records = allocate(doorbells, 100);
      for (const auto& record : records) record->back() += thread + 1;
      for (const auto& record : records) ASSERT_EQ(record->back(), thread + 1);
    }
  });
  EXPECT_EQ(doorbells.pages(), 1);
}

}  // namespace
}  // namespace mpnd::test
