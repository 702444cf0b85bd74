// The calls of pool.h other than get and put.
#include <millpond/pool.h>

#include "runtime/base/status.hpp"
#include "runtime/pool/directory.hpp"

namespace mpnd {
namespace {

constexpr uint64_t kKnownFlags =
    MPND_POOL_DEVICE_MEMORY | MPND_POOL_NO_CACHES | MPND_POOL_NO_LEAK_REPORT;

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_pool_create(size_t object_size, const mpnd_pool_attributes* attributes,
                             mpnd_pool* pool) {
  return guarded([&] {
    required(pool, "pool") = nullptr;
    const mpnd_pool_attributes wanted = read_attributes(attributes);
    if ((wanted.flags & ~kKnownFlags) != 0) {
      raise(MPND_ERR_ARGUMENT, "a pool's flags have unknown bits: {:#x}",
            wanted.flags & ~kKnownFlags);
    }
    mpnd_pool created = add_pool(
        std::make_unique<Pool>(object_size, wanted, read_settings(), numa::Topology::system()));
    try {
      pool_at(created).prefault(wanted.initial_objects);
    } catch (...) {
      remove_pool(created);
      throw;
    }
    *pool = created;
  });
}

mpnd_status mpnd_pool_destroy(mpnd_pool pool) {
  return guarded([&] { remove_pool(pool); });
}

mpnd_status mpnd_pool_handle(mpnd_pool pool, const void* object, mpnd_handle* handle) {
  return guarded([&] {
    required(handle, "handle") = 0;
    const Pool& owner = pool_at(pool);
    Index index = 0;
    uint64_t word = 0;
    const mpnd_status status = owner.check_held(object, index, word);
    if (status == MPND_OK) *handle = owner.storage().generations().handle(index, word);
    return status;
  });
}

mpnd_status mpnd_pool_find(mpnd_pool pool, mpnd_handle handle, void** object) {
  return guarded([&] {
    required(object, "object") = nullptr;
    const Storage& storage = pool_at(pool).storage();
    const size_t index = storage.generations().index_in(handle);
    if (index >= storage.extent() || !storage.generations().is_live(handle)) {
      return fail(MPND_ERR_HANDLE, "handle {:#x} of pool \"{}\" is stale or invented", handle,
                  storage.purpose().c_str());
    }
    *object = storage.addresses().object(index);
    return MPND_OK;
  });
}

mpnd_status mpnd_pool_at(mpnd_pool pool, size_t index, void** object) {
  return guarded([&] {
    required(object, "object") = nullptr;
    const Storage& storage = pool_at(pool).storage();
    if (index >= storage.layout().max_objects) {
      return fail(MPND_ERR_RANGE, "index {} is beyond the {} objects of pool \"{}\"", index,
                  storage.layout().max_objects, storage.purpose().c_str());
    }
    if (index >= storage.extent() || !storage.is_held(index)) {
      return fail(MPND_ERR_NOT_HELD, "object {} of pool \"{}\" is free", index,
                  storage.purpose().c_str());
    }
    *object = storage.addresses().object(index);
    return MPND_OK;
  });
}

mpnd_status mpnd_object_describe(const void* address, mpnd_object_info* info) {
  return guarded([&] {
    required(info, "info") = {};
    const Pool* pool = find_pool(pool_around(address));
    return pool != nullptr ? pool->describe(address, *info)
                           : fail(MPND_ERR_FOREIGN, "{} is not in an object of any pool", address);
  });
}

mpnd_status mpnd_pool_prefault(mpnd_pool pool, size_t objects) {
  return guarded([&] { pool_at(pool).prefault(objects); });
}

mpnd_status mpnd_pool_trim(mpnd_pool pool, size_t* bytes) {
  return guarded([&] {
    const size_t trimmed = pool_at(pool).trim();
    if (bytes != nullptr) *bytes = trimmed;
  });
}

mpnd_status mpnd_pool_get_stats(mpnd_pool pool, mpnd_pool_stats* stats) {
  return guarded([&] { write_info(stats, pool_at(pool).storage().stats()); });
}

mpnd_status mpnd_purpose_get_stats(const char* purpose, mpnd_pool_stats* stats) {
  return guarded([&] { write_info(stats, Storage::stats_of(purpose)); });
}

mpnd_status mpnd_thread_bind(void) {
  return guarded([] { for_each_pool_of_thread(&Pool::bind); });
}

mpnd_status mpnd_thread_flush(void) {
  return guarded([] { for_each_pool_of_thread(&Pool::flush); });
}
