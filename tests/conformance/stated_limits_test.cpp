// What is past a limit of docs/guarantees.md is refused before any memory is spent on it.
#include "tests/conformance/window.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

/// The refusal must be for the size itself: running out of memory would be another status.
void out_of_bounds(mpnd_status status, Where at = Where::current()) {
  refused(status, at);
  holds(status == MPND_ERR_RANGE || status == MPND_ERR_LIMIT || status == MPND_ERR_SETTING,
        std::string(mpnd_status_name(status)) + ": " + mpnd_last_error(), at);
}

void cap_memory(size_t spare) {
  if (!kSanitized) leave_address_space(spare);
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

/// Makes `most` of them, is refused one more, and has room again once they are gone.
template <class Handle>
void fill_with(size_t most, mpnd_status (*destroy)(Handle), auto create,
               Where at = Where::current()) {
  std::vector<Handle> handles(most);
  for (Handle& handle : handles) ok(create(&handle), at);
  Handle extra = nullptr;
  is(create(&extra), MPND_ERR_LIMIT, std::to_string(most), at);
  for (; !handles.empty(); handles.pop_back()) ok(destroy(handles.back()), at);
  ok(create(&extra), at);
  ok(destroy(extra), at);
}

TEST(StatedLimits, OfTheHandlesOfAProcess) {
  run_bare({1}, [](Process&) {
    cap_memory(256 * kMiB);
    char byte = 0;
    fill_with(65'536, mpnd_region_release,
              [&](auto* out) { return mpnd_region_wrap(&byte, 1, out); });
    const mpnd_registrar_attributes hooks{
        .size = sizeof hooks, .register_memory = [](void*, void*, size_t, void**) { return 0; }};
    fill_with(1024, mpnd_registrar_destroy,
              [&](auto* out) { return mpnd_registrar_create(&hooks, out); });
    fill_with(64, mpnd_job_leave, mpnd_job_join);
    fill_with(65'536, mpnd_receive_queue_destroy,
              [](auto* out) { return mpnd_receive_queue_create(1, nullptr, out); });
    const mpnd_doorbells_attributes page{.size = sizeof page, .max_pages = 1};
    fill_with(65'536, mpnd_doorbells_destroy,
              [&](auto* out) { return mpnd_doorbells_create(&page, out); });
    cap_memory(512 * kMiB);  // Each of these has a page.
    fill_with(65'536, mpnd_ring_destroy,
              [](auto* out) { return mpnd_ring_create(1, 8, nullptr, out); });
    const mpnd_queue_attributes event{.size = sizeof event, .max_capacity = 1};
    fill_with(65'536, mpnd_queue_destroy,
              [&](auto* out) { return mpnd_queue_create(&event, out); });
  });
}

TEST(StatedLimits, OfThePoolsOfAProcess) {
  SKIP_IF_SANITIZED("that many take too long there");
  run_bare({1}, [](Process&) {
    cap_memory(512 * kMiB);
    const mpnd_pool_attributes object{.size = sizeof object, .max_objects = 1};
    fill_with(16'384, mpnd_pool_destroy,
              [&](auto* out) { return mpnd_pool_create(8, &object, out); });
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
    out_of_bounds(mpnd_put(rank, 0, key, 0, data, size_t{PTRDIFF_MAX} + 1, nullptr, nullptr));
    out_of_bounds(mpnd_get(rank, 0, key, 0, data, size_t{PTRDIFF_MAX} + 1, nullptr, nullptr));
    out_of_bounds(mpnd_handler_set(rank, MPND_HANDLERS, [](const mpnd_active*, void*) {}, nullptr));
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
