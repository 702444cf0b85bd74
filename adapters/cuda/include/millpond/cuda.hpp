// Pools of pinned host memory and of device memory. Only adding or removing a chunk calls CUDA, so
// get and put cost what they do on any pool.
#pragma once

#include <millpond/pool.h>

#include <algorithm>
#include <cstdint>
#include <millpond/cuda_driver.hpp>
#include <string>
#include <utility>

namespace millpond::cuda {
namespace detail {

/// A call to CUDA costs about the same whatever its size, so chunks are large by default.
inline constexpr size_t kChunkBytes = 2 << 20;

/// The pool's own memory, pinned a chunk at a time.
class PinnedMemory {
 public:
  PinnedMemory(const Gpu& gpu, int /*ordinal*/, size_t /*object_size*/,
               mpnd_pool_attributes& attributes)
      : driver_(gpu.driver) {
    gpu.require(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, "pin host memory");
    if (attributes.chunk_bytes == 0) attributes.chunk_bytes = kChunkBytes;
  }

  void add(const mpnd_chunk& chunk) const {
    driver_.pin(chunk.start, chunk.bytes,
                CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  }

  void remove(const mpnd_chunk& chunk) const noexcept { driver_.unpin.unchecked(chunk.start); }

 private:
  const Driver& driver_;
};

/// A range of device addresses, behind which memory is mapped a chunk at a time.
class DeviceMemory {
 public:
  DeviceMemory(const Gpu& gpu, int ordinal, size_t object_size, mpnd_pool_attributes& attributes)
      : driver_(gpu.driver) {
    if (attributes.memory != nullptr) {
      throw Error(MPND_ERR_ARGUMENT,
                  "a device pool reserves its own memory; leave that field null");
    }
    gpu.require(CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED, "map memory by chunk");
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties_.location.id = ordinal;
    size_t granularity = 0;
    driver_.get_granularity(&granularity, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM);

    attributes.flags |= MPND_POOL_DEVICE_MEMORY;
    attributes.chunk_bytes = std::max(attributes.chunk_bytes, granularity);
    if (attributes.alignment == 0) attributes.alignment = kAlignment;
    bytes_ = reservation(object_size, attributes);
    driver_.reserve_addresses(&base_, bytes_, std::max(granularity, attributes.alignment), 0, 0);
    attributes.memory = reinterpret_cast<void*>(base_);
    attributes.memory_bytes = bytes_;
  }
  DeviceMemory(const DeviceMemory&) = delete;
  ~DeviceMemory() { driver_.free_addresses.unchecked(base_, bytes_); }

  void add(const mpnd_chunk& chunk) const {
    const auto start = reinterpret_cast<CUdeviceptr>(chunk.start);
    CUmemGenericAllocationHandle memory = 0;
    driver_.create_memory(&memory, chunk.bytes, &properties_, 0);
    try {
      driver_.map(start, chunk.bytes, 0, memory, 0);
    } catch (...) {
      driver_.release_memory.unchecked(memory);
      throw;
    }
    driver_.release_memory.unchecked(memory);  // From here on, the mapping keeps it alive.
    const CUmemAccessDesc access{properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    try {
      driver_.set_access(start, chunk.bytes, &access, 1);
    } catch (...) {
      remove(chunk);
      throw;
    }
  }

  void remove(const mpnd_chunk& chunk) const noexcept {
    driver_.unmap.unchecked(reinterpret_cast<CUdeviceptr>(chunk.start), chunk.bytes);
  }

 private:
  static constexpr size_t kAlignment = 256;  ///< As cudaMalloc's.
  static constexpr size_t kDefaultReservation = 16ULL << 30;
  static constexpr size_t kLargestReservation = 16ULL << 40;

  static size_t reservation(size_t object_size, const mpnd_pool_attributes& attributes) {
    const auto round_up = [](size_t size, size_t unit) { return (size + unit - 1) / unit * unit; };
    const size_t count = std::max<size_t>(attributes.max_objects, 1);
    if (std::max({object_size, attributes.alignment, attributes.chunk_bytes}) >
        kLargestReservation / 2 / count) {
      throw Error(MPND_ERR_RANGE, std::to_string(count) + " objects of " +
                                      std::to_string(object_size) + " bytes cannot be reserved");
    }
    // Twice over, for the padding of chunks. Addresses cost nothing.
    const size_t needed = 2 * count * round_up(object_size, attributes.alignment);
    return round_up(std::max(needed, attributes.max_objects == 0 ? kDefaultReservation : 1),
                    attributes.chunk_bytes);
  }

  const Driver& driver_;
  CUmemAllocationProp properties_{};
  CUdeviceptr base_ = 0;
  size_t bytes_ = 0;
};

}  // namespace detail

/// A pool whose chunks are made usable by one GPU. The caller's own hooks run too, with the GPU's
/// context current and the chunk's memory usable. Put an object only once the GPU is done with it.
template <class Memory>
class BasicPool {
 public:
  /// Throws MPND_ERR_UNAVAILABLE where there is no GPU.
  explicit BasicPool(size_t object_size, mpnd_pool_attributes attributes = {}, int device = 0)
      : hooks_(attributes), gpu_(device), memory_(gpu_, device, object_size, attributes) {
    attributes.size = sizeof attributes;
    attributes.context = this;
    attributes.chunk_added = add_chunk;
    attributes.chunk_removed = remove_chunk;
    if (hooks_.construct != nullptr) attributes.construct = construct;
    if (hooks_.destruct != nullptr) attributes.destruct = destruct;
    if (hooks_.non_empty != nullptr) attributes.non_empty = non_empty;
    mpnd_pool created = nullptr;
    check_with_cause(mpnd_pool_create(object_size, &attributes, &created));
    pool_.reset(created);
  }
  BasicPool(const BasicPool&) = delete;

  /// Null if the pool is at its maximum and every object is held.
  [[nodiscard]] void* get() {
    void* object = nullptr;
    const mpnd_status status = mpnd_pool_get(handle(), &object);
    if (status != MPND_OK && status != MPND_ERR_EMPTY) check_with_cause(status);
    return status == MPND_OK ? object : nullptr;
  }

  void put(void* object) { check(mpnd_pool_put(handle(), object)); }

  /// For every call of pool.h but mpnd_pool_destroy.
  [[nodiscard]] mpnd_pool handle() const noexcept { return pool_.get(); }

 private:
  /// A hook can return only a number, so CUDA's words for a failure wait here.
  static inline thread_local std::string cause_;

  static void check_with_cause(mpnd_status status) {
    const std::string cause = std::exchange(cause_, {});
    if (status < 0) throw Error(status, mpnd_last_error() + cause);
  }

  template <class Body>
  static int on_gpu(void* context, const Body& body) {
    const auto& self = *static_cast<BasicPool*>(context);
    try {
      const detail::Gpu::Current current(self.gpu_);
      body(self.memory_, self.hooks_);
      return 0;
    } catch (const Error& error) {
      cause_ = std::string(": ") + error.what();
      return error.status();
    }
  }

  static int add_chunk(void* context, mpnd_chunk* chunk) {
    int theirs = 0;
    const int ours = on_gpu(context, [&](const Memory& memory, const auto& hooks) {
      memory.add(*chunk);
      if (hooks.chunk_added != nullptr) theirs = hooks.chunk_added(hooks.context, chunk);
      if (theirs != 0) memory.remove(*chunk);
    });
    return ours != 0 ? ours : theirs;
  }

  static void remove_chunk(void* context, const mpnd_chunk* chunk) {
    on_gpu(context, [&](const Memory& memory, const auto& hooks) {
      if (hooks.chunk_removed != nullptr) hooks.chunk_removed(hooks.context, chunk);
      memory.remove(*chunk);
    });
  }

  static int construct(void* context, void* object) {
    int theirs = 0;
    const int ours = on_gpu(context, [&](const Memory&, const auto& hooks) {
      theirs = hooks.construct(hooks.context, object);
    });
    return ours != 0 ? ours : theirs;
  }

  static void destruct(void* context, void* object) {
    on_gpu(context,
           [&](const Memory&, const auto& hooks) { hooks.destruct(hooks.context, object); });
  }

  static void non_empty(void* context) {
    const mpnd_pool_attributes& hooks = static_cast<BasicPool*>(context)->hooks_;
    hooks.non_empty(hooks.context);
  }

  mpnd_pool_attributes hooks_;  ///< As the caller gave them.
  detail::Gpu gpu_;
  Memory memory_;
  Owned<mpnd_pool, mpnd_pool_destroy> pool_;
};

/// Host memory, on the caller's NUMA node, to and from which every GPU can copy asynchronously.
using PinnedPool = BasicPool<detail::PinnedMemory>;

/// Memory of one GPU. The CPU must not touch its objects.
using DevicePool = BasicPool<detail::DeviceMemory>;

}  // namespace millpond::cuda
