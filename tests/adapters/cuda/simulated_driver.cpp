// CUDA's driver for one GPU, on host memory and for one thread. It keeps a ledger, and can fail any
// call. That checks the pools' bookkeeping, and shows nothing about a real GPU.
#include "simulated_driver.hpp"

#include <cuda.h>
#include <sys/mman.h>

#include <map>

Simulation simulation{};

namespace {

constexpr size_t kGranularity = 2 << 20;

int pushed = 0;
std::map<void*, size_t> pinned;
std::map<CUdeviceptr, size_t> mapped;

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

template <class Effect>
CUresult call(std::string_view name, bool valid, const Effect& effect) {
  if (!valid) {
    ++simulation.misuses;
    return CUDA_ERROR_INVALID_VALUE;
  }
  // cuda.h adds a version to some names, such as _v2.
  if (name.substr(0, name.find('_')) == simulation.failing) return CUDA_ERROR_OUT_OF_MEMORY;
  effect();
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return call(__func__, flags == 0, [] {});
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "invalid argument";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, true, [&] { *count = 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, ordinal == 0, [&] { *device = 0; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) {
  return call(__func__, true, [&] { *value = 1; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return call(__func__, true, [&] {
    *context = reinterpret_cast<CUcontext>(&simulation);
    ++simulation.contexts;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return call(__func__, simulation.contexts > 0, [] { --simulation.contexts; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call(__func__, context != nullptr, [] { ++pushed, ++simulation.contexts; });
}

CUresult cuCtxPopCurrent(CUcontext*) {
  return call(__func__, pushed > 0, [] { --pushed, --simulation.contexts; });
}

CUresult cuMemHostRegister(void* start, size_t bytes, unsigned) {
  return call(__func__, pushed > 0 && !pinned.contains(start),
              [&] { simulation.pinned_bytes += pinned[start] = bytes; });
}

CUresult cuMemHostUnregister(void* start) {
  return call(__func__, pushed > 0 && pinned.contains(start),
              [&] { simulation.pinned_bytes -= pinned.extract(start).mapped(); });
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return call(__func__, true, [&] { *granularity = kGranularity; });
}

CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long) {
  return call(__func__, bytes % kGranularity == 0 && alignment > 0, [&] {
    void* range = mmap(nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *start = (reinterpret_cast<CUdeviceptr>(range) + alignment - 1) / alignment * alignment;
    ++simulation.reservations;
  });
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes) {
  return call(__func__, mapped.lower_bound(start) == mapped.lower_bound(start + bytes), [&] {
    munmap(host(start), bytes);
    --simulation.reservations;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* memory, size_t bytes, const CUmemAllocationProp*,
                     unsigned long long) {
  return call(__func__, bytes % kGranularity == 0, [&] {
    *memory = bytes;
    ++simulation.allocations;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle) {
  return call(__func__, simulation.allocations > 0, [] { --simulation.allocations; });
}

CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t, CUmemGenericAllocationHandle memory,
                  unsigned long long) {
  return call(__func__, start % kGranularity == 0 && bytes == memory && !mapped.contains(start),
              [&] { simulation.mapped_bytes += mapped[start] = bytes; });
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
  return call(__func__, mapped.contains(start) && mapped[start] == bytes,
              [&] { simulation.mapped_bytes -= mapped.extract(start).mapped(); });
}

// The pages stay inaccessible, so a pool that touched device memory would crash the test.
CUresult cuMemSetAccess(CUdeviceptr start, size_t, const CUmemAccessDesc*, size_t) {
  return call(__func__, mapped.contains(start), [] {});
}
