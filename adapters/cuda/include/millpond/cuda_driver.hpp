// The part of CUDA's driver that cuda.hpp uses. It is loaded on first use, so that a program
// starts, and can say what is wrong, on a machine that has no driver.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <millpond/error.hpp>
#include <string>

namespace millpond::cuda::detail {

inline void* driver_symbol(const char* name) {
  static void* const library = [] {
    if (void* opened = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) return opened;
    throw Error(MPND_ERR_UNAVAILABLE,
                std::string("CUDA pools need a GPU and NVIDIA's driver: ") + dlerror());
  }();
  if (void* symbol = dlsym(library, name)) return symbol;
  throw Error(MPND_ERR_UNAVAILABLE, std::string("NVIDIA's driver lacks ") + name + "; update it");
}

template <class Function>
class DriverCall;

template <class... Args>
class DriverCall<CUresult(Args...)> {
 public:
  explicit DriverCall(const char* name)
      : name_(name), function_(reinterpret_cast<CUresult (*)(Args...)>(driver_symbol(name))) {}

  /// Throws if the call fails.
  void operator()(Args... args) const {
    const CUresult result = function_(args...);
    if (result == CUDA_SUCCESS) return;
    const char* cause = nullptr;
    reinterpret_cast<decltype(&cuGetErrorString)>(driver_symbol("cuGetErrorString"))(result,
                                                                                     &cause);
    throw Error(result == CUDA_ERROR_OUT_OF_MEMORY ? MPND_ERR_MEMORY : MPND_ERR_SYSTEM,
                std::string(name_) + ": " + (cause != nullptr ? cause : "unknown error"));
  }

  /// For undoing, when nothing can be done about a failure.
  void unchecked(Args... args) const noexcept { function_(args...); }

 private:
  const char* name_;
  CUresult (*function_)(Args...);
};

// In two steps, since cuda.h makes some names macros for others, such as cuCtxPushCurrent_v2.
#define MILLPOND_QUOTE(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared.
#define MILLPOND_DRIVER_CALL(member, name) \
  DriverCall<decltype(name)> member { MILLPOND_QUOTE(name) }
// NOLINTEND(bugprone-macro-parentheses)

struct Driver {
  MILLPOND_DRIVER_CALL(init, cuInit);
  MILLPOND_DRIVER_CALL(count_devices, cuDeviceGetCount);
  MILLPOND_DRIVER_CALL(get_device, cuDeviceGet);
  MILLPOND_DRIVER_CALL(get_attribute, cuDeviceGetAttribute);
  MILLPOND_DRIVER_CALL(retain_context, cuDevicePrimaryCtxRetain);
  MILLPOND_DRIVER_CALL(release_context, cuDevicePrimaryCtxRelease);
  MILLPOND_DRIVER_CALL(push_context, cuCtxPushCurrent);
  MILLPOND_DRIVER_CALL(pop_context, cuCtxPopCurrent);
  MILLPOND_DRIVER_CALL(pin, cuMemHostRegister);
  MILLPOND_DRIVER_CALL(unpin, cuMemHostUnregister);
  MILLPOND_DRIVER_CALL(get_granularity, cuMemGetAllocationGranularity);
  MILLPOND_DRIVER_CALL(reserve_addresses, cuMemAddressReserve);
  MILLPOND_DRIVER_CALL(free_addresses, cuMemAddressFree);
  MILLPOND_DRIVER_CALL(create_memory, cuMemCreate);
  MILLPOND_DRIVER_CALL(release_memory, cuMemRelease);
  MILLPOND_DRIVER_CALL(map, cuMemMap);
  MILLPOND_DRIVER_CALL(unmap, cuMemUnmap);
  MILLPOND_DRIVER_CALL(set_access, cuMemSetAccess);
};

#undef MILLPOND_DRIVER_CALL
#undef MILLPOND_QUOTE

/// One GPU, by a reference to its primary context: the one that CUDA's runtime API uses too.
class Gpu {
 public:
  /// Makes the GPU's context the calling thread's, for as long as it lives.
  class Current {
   public:
    explicit Current(const Gpu& gpu) : driver_(gpu.driver) { driver_.push_context(gpu.context_); }
    Current(const Current&) = delete;
    ~Current() {
      CUcontext popped = nullptr;
      driver_.pop_context.unchecked(&popped);
    }

   private:
    const Driver& driver_;
  };

  explicit Gpu(int ordinal) {
    try {
      driver.init(0);
    } catch (const Error& error) {
      throw Error(MPND_ERR_UNAVAILABLE, std::string("CUDA pools need a GPU: ") + error.what());
    }
    int count = 0;
    driver.count_devices(&count);
    if (ordinal < 0 || ordinal >= count) {
      throw Error(MPND_ERR_RANGE, "there is no GPU " + std::to_string(ordinal) + "; CUDA sees " +
                                      std::to_string(count) + ", numbered from 0");
    }
    driver.get_device(&device_, ordinal);
    driver.retain_context(&context_, device_);
  }
  Gpu(const Gpu&) = delete;
  ~Gpu() { driver.release_context.unchecked(device_); }

  /// Throws unless the GPU has `attribute`, which in words is being able to do `ability`.
  void require(CUdevice_attribute attribute, const char* ability) const {
    int value = 0;
    driver.get_attribute(&value, attribute, device_);
    if (value == 0) throw Error(MPND_ERR_UNAVAILABLE, std::string("this GPU cannot ") + ability);
  }

  const Driver driver;

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace millpond::cuda::detail
