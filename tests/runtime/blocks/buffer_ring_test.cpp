#include <algorithm>
#include <array>
#include <millpond/buffer_ring.hpp>

#include "tests/runtime/blocks/drivers.hpp"
#include "transport/shm/staging.hpp"

namespace mpnd::test {
namespace {

class Ring : public EachPolicy {
 protected:
  static millpond::BufferRing make(uint32_t entries) {
    return {entries, 8, {.single_owner = single_owner()}};
  }

  /// The index claimed, or -1 if the ring is full.
  static int claim(millpond::BufferRing& ring) {
    auto entry = ring.claim();
    return entry ? static_cast<int>(entry->detach()) : -1;
  }
};
FOR_EACH_POLICY(Ring);

TEST_P(Ring, EntriesAreEqualAndAlignedWithAPrefixAHeaderAndAPayload) {
  millpond::BufferRing ring(3, 100,
                            {.prefix_size = 8, .header_size = 24, .single_owner = single_owner()});
  const mpnd_ring_area area = ring.area();
  EXPECT_EQ(area.stride, 192);
  EXPECT_EQ(area.bytes, 3 * 192);
  EXPECT_EQ(address_of(area.start) % 64, 0);
  for (uint32_t index = 0; index < 3; ++index) {
    const auto entry = ring.claim();
    if (!entry) FAIL();
    const uintptr_t start = address_of(area.start) + index * area.stride;
    EXPECT_EQ(address_of(entry->prefix().data()), start);
    EXPECT_EQ(address_of(entry->header().data()), start + 8);
    EXPECT_EQ(address_of(entry->payload().data()), start + 32);
    EXPECT_EQ(entry->payload().size(), 100);
    mpnd_ring_entry looked_up;
    ASSERT_OK(mpnd_ring_at(ring.handle(), index, &looked_up));
    EXPECT_EQ(looked_up.payload, entry->payload().data());
  }
}

TEST_P(Ring, RotationSkipsEntriesThatAreStillClaimed) {
  auto ring = make(3);
  for (const int index : {0, 1, 2}) EXPECT_EQ(claim(ring), index);
  ring.release(2);
  ring.release(1);
  EXPECT_EQ(claim(ring), 1);
  ring.release(0);
  EXPECT_EQ(claim(ring), 2);
  EXPECT_EQ(claim(ring), 0);
}

TEST_P(Ring, AFullRingSaysSoUntilAnEntryGoesOutOfScope) {
  auto ring = make(1);
  auto only = ring.claim();
  mpnd_ring_entry entry;
  EXPECT_STATUS(mpnd_ring_claim(ring.handle(), &entry), MPND_ERR_RETRY, "full");
  only.reset();
  EXPECT_EQ(claim(ring), 0);
}

TEST_P(Ring, BadReleasesAreNamedAndFreeNothing) {
  auto ring = make(2);
  EXPECT_STATUS(mpnd_ring_release(ring.handle(), 0), MPND_ERR_NOT_HELD, "entry 0");
  ring.release(claim(ring));
  EXPECT_STATUS(mpnd_ring_release(ring.handle(), 0), MPND_ERR_NOT_HELD, "entry 0");
  EXPECT_STATUS(mpnd_ring_release(ring.handle(), 2), MPND_ERR_RANGE, "no entry 2");
  mpnd_ring_entry entry;
  EXPECT_STATUS(mpnd_ring_at(ring.handle(), UINT32_MAX, &entry), MPND_ERR_RANGE, "no entry");
  EXPECT_STATUS(mpnd_ring_claim(ring.handle(), nullptr), MPND_ERR_ARGUMENT, "entry is null");
  for (const int index : {1, 0, -1}) EXPECT_EQ(claim(ring), index);
}

TEST_P(Ring, AnyScriptClaimsTheNextFreeEntryInRotation) {
  for_all_scripts([](const Script& script) {
    const uint32_t entries = 1 + script.size() % 70;
    auto ring = make(entries);
    std::vector<bool> held(entries);
    uint32_t next = 0;
    for (const unsigned step : script) {
      if (step % 3 != 0) {
        const uint32_t index = step / 3 % entries;
        RC_ASSERT((mpnd_ring_release(ring.handle(), index) == MPND_OK) == bool{held[index]});
        held[index] = false;
      }
      if (step % 3 == 1) continue;
      if (std::count(held.begin(), held.end(), false) == 0) {
        RC_ASSERT(claim(ring) == -1);
        continue;
      }
      while (held[next]) next = (next + 1) % entries;
      RC_ASSERT(claim(ring) == static_cast<int>(next));
      held[next] = true;
      next = (next + 1) % entries;
    }
  });
}

struct AreaLog {
  int result = 0;
  int added = 0;
  int removed = 0;

  mpnd_ring_attributes attributes() {
    return {.size = sizeof(mpnd_ring_attributes),
            .context = this,
            .area_added =
                [](void* context, mpnd_ring_area* area) {
                  auto& log = *static_cast<AreaLog*>(context);
                  area->cookie = &log.removed;
                  ++log.added;
                  return log.result;
                },
            .area_removed = [](void*,
                               const mpnd_ring_area* area) { ++*static_cast<int*>(area->cookie); }};
  }
};

TEST(RingArea, IsRegisteredOnceAndDeregisteredWithItsCookie) {
  AreaLog log;
  {
    millpond::BufferRing ring(4, 64, log.attributes());
    for (int count = 0; count < 10; ++count) EXPECT_TRUE(ring.claim());
    EXPECT_EQ(ring.area().cookie, &log.removed);
    EXPECT_EQ(log.removed, 0);
  }
  EXPECT_EQ(log.added, 1);
  EXPECT_EQ(log.removed, 1);
}

TEST(RingArea, AFailedRegistrationFailsCreationAndIsNotUndone) {
  AreaLog log{.result = 5};
  const mpnd_ring_attributes attributes = log.attributes();
  mpnd_ring ring = nullptr;
  EXPECT_STATUS(mpnd_ring_create(4, 64, &attributes, &ring), MPND_ERR_HOOK, "area_added");
  log.result = MPND_ERR_LIMIT;
  EXPECT_STATUS(mpnd_ring_create(4, 64, &attributes, &ring), MPND_ERR_LIMIT, "area_added");
  EXPECT_EQ(ring, nullptr);
  EXPECT_EQ(log.removed, 0);
}

TEST(RingArea, TheCallersMemoryIsNeverTouched) {
  void* const unmapped = reinterpret_cast<void*>(64);
  millpond::BufferRing ring(2, 64, {.memory = unmapped, .memory_bytes = 128});
  const auto entry = ring.claim();
  EXPECT_TRUE(entry && entry->payload().data() == unmapped);
}

TEST(RingArea, ImpossibleShapesAreNamed) {
  const auto create = [](uint32_t entries, size_t payload, mpnd_ring_attributes attributes = {}) {
    attributes.size = sizeof attributes;
    mpnd_ring ring = nullptr;
    return mpnd_ring_create(entries, payload, &attributes, &ring);
  };
  alignas(64) std::array<char, 128> memory{};
  EXPECT_STATUS(create(0, 64), MPND_ERR_RANGE, "0 entries");
  EXPECT_STATUS(create(UINT32_MAX, 64), MPND_ERR_RANGE, "16777216");
  EXPECT_STATUS(create(4, 0), MPND_ERR_RANGE, "empty");
  EXPECT_STATUS(create(4, SIZE_MAX / 4 + 1), MPND_ERR_RANGE, "overflow");
  EXPECT_STATUS(create(1, 64, {.prefix_size = SIZE_MAX, .header_size = 1}), MPND_ERR_RANGE,
                "overflow");
  EXPECT_STATUS(create(1, size_t{1} << 60), MPND_ERR_MEMORY);
  EXPECT_STATUS(create(1, 64, {.memory = &memory[8], .memory_bytes = 120}), MPND_ERR_ARGUMENT,
                "aligned");
  EXPECT_STATUS(create(3, 64, {.memory = &memory, .memory_bytes = 128}), MPND_ERR_RANGE,
                "needs 192 bytes");
}

TEST(RingHandle, NullAndStaleOnesAreNamed) {
  const mpnd_ring stale = millpond::BufferRing(1, 1).handle();
  const millpond::BufferRing successor(1, 1);
  mpnd_ring_entry entry;
  EXPECT_STATUS(mpnd_ring_claim(stale, &entry), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_ring_destroy(stale), MPND_ERR_HANDLE, "stale");
  EXPECT_STATUS(mpnd_ring_release(nullptr, 0), MPND_ERR_HANDLE, "null");
}

TEST(RingStress, TheIndexReturnedIsTheCallersOwn) {
  millpond::BufferRing ring(kThreads - 1, 8);
  std::atomic<unsigned> claims = 0;
  on_threads([&](unsigned) {
    for (unsigned round = 0; round < kRounds; ++round) {
      const auto entry = ring.claim();
      if (!entry) continue;
      ++*reinterpret_cast<unsigned*>(entry->payload().data());  // A race, unless it is ours alone.
      claims.fetch_add(1, std::memory_order_relaxed);
    }
  });
  unsigned uses = 0;
  for (unsigned index = 0; index < kThreads - 1; ++index) {
    const auto entry = ring.claim();
    if (!entry || entry->index() >= kThreads - 1) FAIL();
    uses += *reinterpret_cast<unsigned*>(entry->payload().data());
  }
  EXPECT_EQ(uses, claims);
}

TEST(Staging, EntriesComeBackThoughPositionsHaveWrappedPastThem) {
  shm::Segment segment(1 << 20);
  shm::Staging staging(segment);
  Atomic<uint32_t> consumed{0};
  const shm::RingView ring{nullptr, shm::RingShape::kMostCells - 1, &consumed};
  shm::RingWriter writer(ring);
  for (const uint32_t position : {0U, 3U << 30, 2U << 30}) {
    consumed = position;
    writer = shm::RingWriter(ring, position);
    writer.refresh();
    int claims = 0;
    while (claims < 100 && staging.claim(writer)) ++claims;
    EXPECT_EQ(claims, shm::kStagingLayout.entries / 2) << "at " << position;
  }
}

}  // namespace
}  // namespace mpnd::test
