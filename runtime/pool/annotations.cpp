#include "runtime/pool/annotations.hpp"

#include <cstdint>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define MPND_VALGRIND(request) request
#else
#define RUNNING_ON_VALGRIND 0
#define MPND_VALGRIND(request)
#endif

// Null unless the process has that sanitizer's runtime.
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void*, size_t);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, size_t);
[[gnu::weak]] void __lsan_register_root_region(const void*, size_t);
[[gnu::weak]] void __lsan_unregister_root_region(const void*, size_t);
[[gnu::weak]] void __tsan_acquire(void*);
[[gnu::weak]] void __tsan_release(void*);
}
#pragma GCC visibility pop

namespace mpnd {
namespace {

bool has_asan() { return __asan_poison_memory_region != nullptr; }

/// Where the library itself is instrumented, TSan must judge the pool's own ordering.
bool has_blind_tsan() {
#ifdef __SANITIZE_THREAD__
  return false;
#else
  return __tsan_acquire != nullptr;
#endif
}

}  // namespace

size_t Annotations::alignment() noexcept { return has_asan() ? 8 : 1; }

size_t Annotations::address_space_share() noexcept {
  return RUNNING_ON_VALGRIND != 0 ? size_t{1} << 30 : SIZE_MAX;
}

Annotations::Annotations(Bytes range, bool wanted, bool constructed) noexcept
    : range_(range),
      active_(wanted && (has_asan() || has_blind_tsan() || RUNNING_ON_VALGRIND != 0)),
      constructed_(constructed) {
  if (!active_) return;
  // What only a pooled object points to has not leaked.
  if (has_asan()) __lsan_register_root_region(range_.data(), range_.size());
  MPND_VALGRIND(VALGRIND_CREATE_MEMPOOL(this, 0, constructed_));
}

Annotations::~Annotations() {
  if (!active_) return;
  if (has_asan()) __lsan_unregister_root_region(range_.data(), range_.size());
  MPND_VALGRIND(VALGRIND_DESTROY_MEMPOOL(this));
}

void Annotations::got(Bytes object) const noexcept {
  if (!active_) return;
  if (has_asan()) __asan_unpoison_memory_region(object.data(), object.size());
  if (has_blind_tsan()) {
    __tsan_acquire(range_.data() + 1);  // After its chunk was constructed,
    __tsan_acquire(object.data());      // and after its last put.
  }
  MPND_VALGRIND(VALGRIND_MEMPOOL_ALLOC(this, object.data(), object.size()));
}

void Annotations::put(Bytes object) const noexcept {
  if (!active_) return;
  if (has_asan()) __asan_poison_memory_region(object.data(), object.size());
  if (has_blind_tsan()) __tsan_release(object.data());
  MPND_VALGRIND(VALGRIND_MEMPOOL_FREE(this, object.data()));
}

void Annotations::forbid(Bytes bytes) const noexcept {
  if (!active_) return;
  if (has_asan()) __asan_poison_memory_region(bytes.data(), bytes.size());
  if (has_blind_tsan()) __tsan_release(range_.data() + 1);
  MPND_VALGRIND(VALGRIND_MAKE_MEM_NOACCESS(bytes.data(), bytes.size()));
}

void Annotations::allow(Bytes bytes) const noexcept {
  if (!active_) return;
  if (has_asan()) __asan_unpoison_memory_region(bytes.data(), bytes.size());
  MPND_VALGRIND(VALGRIND_MAKE_MEM_DEFINED(bytes.data(), bytes.size()));
}

}  // namespace mpnd
