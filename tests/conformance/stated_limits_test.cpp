// What is past a limit of docs/guarantees.md is refused before any memory is spent on it.
#include "tests/conformance/confinement.hpp"
#include "tests/conformance/window.hpp"

namespace mpnd::test {
namespace {

/// The refusal must be for the size itself: running out of memory would be another status.
void out_of_bounds(mpnd_status status, Where at = Where::current()) {
  refused(status, at);
  holds(status == MPND_ERR_RANGE || status == MPND_ERR_LIMIT || status == MPND_ERR_SETTING,
        std::string(mpnd_status_name(status)) + ": " + mpnd_last_error(), at);
}

void cap_memory(size_t spare) {
  if (!kSanitized) limit(RLIMIT_AS, memory_figure("/proc/self/status", "VmSize:") + spare);
}

TEST(StatedLimits, OfTheBuildingBlocks) {
  run_bare({1}, [](Process&) {
    cap_memory(4 * kMiB);
    mpnd_pool pool = nullptr;
    const mpnd_pool_attributes objects{.size = sizeof objects, .max_objects = size_t{1} << 31};
    out_of_bounds(mpnd_pool_create(8, &objects, &pool));
    out_of_bounds(mpnd_pool_create(SIZE_MAX, nullptr, &pool));

    mpnd_ring ring = nullptr;
    out_of_bounds(mpnd_ring_create((1 << 24) + 1, 64, nullptr, &ring));
    out_of_bounds(mpnd_ring_create(2, SIZE_MAX, nullptr, &ring));

    mpnd_doorbells doorbells = nullptr;
    const mpnd_doorbells_attributes pages{.size = sizeof pages, .max_pages = (1 << 20) + 1};
    out_of_bounds(mpnd_doorbells_create(&pages, &doorbells));

    mpnd_queue queue = nullptr;
    const mpnd_queue_attributes events{.size = sizeof events, .max_capacity = 16'000'001};
    out_of_bounds(mpnd_queue_create(&events, &queue));

    mpnd_receive_queue receives = nullptr;
    const mpnd_receive_queue_attributes segments{.size = sizeof segments, .max_segments = 257};
    out_of_bounds(mpnd_receive_queue_create((1 << 23) + 1, nullptr, &receives));
    out_of_bounds(mpnd_receive_queue_create(1 << 23, &segments, &receives));
  });
}

TEST(StatedLimits, OfTheHandlesOfAProcess) {
  run_bare({1}, [](Process&) {
    cap_memory(64 * kMiB);
    char byte = 0;
    std::vector<mpnd_region> regions(65'536 + 1);
    for (mpnd_region& region : std::span(regions).subspan(1))
      ok(mpnd_region_wrap(&byte, 1, &region));
    out_of_bounds(mpnd_region_wrap(&byte, 1, regions.data()));
    for (mpnd_region region : std::span(regions).subspan(1)) ok(mpnd_region_release(region));

    const mpnd_registrar_attributes hooks{
        .size = sizeof hooks, .register_memory = [](void*, void*, size_t, void**) { return 0; }};
    mpnd_registrar registrar = nullptr;
    for (int count = 0; count < 1024; ++count) ok(mpnd_registrar_create(&hooks, &registrar));
    out_of_bounds(mpnd_registrar_create(&hooks, &registrar));
  });
}

TEST(StatedLimits, OfMessaging) {
  run({1}, [](Rank& rank) {
    const Window window(rank, 4096, Memory::kOrdinary);
    const uint64_t key = window.keys[0];
    const Payload payload(8);  // Nothing may read past it.
    void* data = payload.data();
    ok(mpnd_buffer_put(pooled_pattern(8, 0)));
    cap_memory(4 * kMiB);
    out_of_bounds(mpnd_inject(rank, 0, 1, data, MPND_INJECT_MAX + 1, nullptr));
    out_of_bounds(mpnd_isend(rank, 0, 1, data, size_t{PTRDIFF_MAX} + 1, nullptr, nullptr));
    out_of_bounds(mpnd_active_send(rank, 0, 0, 0, data, MPND_ACTIVE_MAX + 1, nullptr, nullptr));
    out_of_bounds(mpnd_active_send(rank, 0, MPND_HANDLERS, 0, data, 8, nullptr, nullptr));
    const mpnd_update add{MPND_ADD, MPND_UINT8, MPND_ATOMIC_MAX + 1, data};
    out_of_bounds(mpnd_atomic(rank, 0, key, 0, &add, nullptr, nullptr));
    void* buffer = nullptr;
    out_of_bounds(mpnd_buffer_get(size_t{1} << 45, &buffer));
    mpnd_region region = nullptr;
    out_of_bounds(mpnd_region_alloc(size_t{1} << 45, &region));
    out_of_bounds(mpnd_setting_set("MPND_JOB_KEY", std::string(256, 'k').c_str()));
    out_of_bounds(mpnd_setting_set("MPND_REQUESTS_MAX", "33M"));
    out_of_bounds(mpnd_setting_set("MPND_ARENA_MAX", "17T"));
    limit(RLIMIT_AS, RLIM_INFINITY);
  });
}

}  // namespace
}  // namespace mpnd::test
