#pragma once

#include <millpond/pool.hpp>
#include <set>

#include "runtime/base/system.hpp"
#include "tests/runtime/blocks/drivers.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {

using millpond::RawPool;
using Objects = std::vector<void*>;

inline constexpr size_t kChunk = 64 << 10;

inline Objects get_many(RawPool& pool, size_t count) {
  Objects objects(count);
  for (void*& object : objects) object = pool.get();
  return objects;
}

/// Gets until the pool is empty.
inline Objects get_all(RawPool& pool) {
  Objects objects;
  while (void* object = pool.try_get()) objects.push_back(object);
  return objects;
}

inline size_t distinct(const Objects& objects) {
  return std::set(objects.begin(), objects.end()).size();
}

inline mpnd_object_info info_of(const void* address) {
  mpnd_object_info info{};
  EXPECT_OK(mpnd_object_describe(address, &info));
  return info;
}

inline mpnd_status try_create(size_t object_size, mpnd_pool_attributes attributes) {
  attributes.size = sizeof attributes;
  mpnd_pool pool = nullptr;
  const mpnd_status status = mpnd_pool_create(object_size, &attributes, &pool);
  EXPECT_EQ(pool != nullptr, status == MPND_OK);
  return status == MPND_OK ? mpnd_pool_destroy(pool) : status;
}

inline void count_call(void* counter) { ++*static_cast<std::atomic<int>*>(counter); }

/// A thread that does some work, and then sleeps until this is destroyed.
class Sleeper {
 public:
  explicit Sleeper(const std::function<void()>& work, const std::function<void()>& on_waking = {})
      : thread_([this, work, on_waking] {
          work();
          worked_.count_down();
          woken_.wait();
          if (on_waking) on_waking();
        }) {
    worked_.wait();
  }
  ~Sleeper() { woken_.count_down(); }

 private:
  std::latch worked_{1};
  std::latch woken_{1};
  std::jthread thread_;
};

}  // namespace mpnd::test
