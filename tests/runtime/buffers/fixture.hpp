// What the tests of the arena, of message buffers and of regions share.
#pragma once

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <algorithm>
#include <millpond/buffer.hpp>
#include <millpond/region.hpp>

#include "runtime/buffers/arena.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {

/// The memory behind the arena, as the kernel counts it.
inline size_t backed_bytes() {
  struct stat status{};
  EXPECT_EQ(fstat(Arena::instance().descriptor(), &status), 0);
  return status.st_blocks * 512;
}

inline void fill(std::span<std::byte> bytes, int value) {
  std::memset(bytes.data(), value, bytes.size());
}

inline void fill(const millpond::Buffer& buffer, int value) { fill(std::span(buffer), value); }

inline bool is_filled(std::span<const std::byte> bytes, int value) {
  return bytes.empty() || (bytes[0] == std::byte(value) &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// Stands for a NIC. A registration is the address of the memory that it covers.
struct Device {
  int registered = 0;
  int deregistered = 0;
  int result = 0;
  std::span<std::byte> last;  ///< What a hook was last given.
  bool backed =
      false;  ///< What was last registered had its pages, as it has but under an emulator.

  millpond::Registrar registrar{
      {.context = this,
       .register_memory =
           [](void* context, void* base, size_t length, void** registration) {
             auto& self = *static_cast<Device*>(context);
             self.last = {static_cast<std::byte*>(base), length};
             self.registered += self.result == 0 ? 1 : 0;
             self.backed = Arena::offset_of(base, length) && backed_bytes() >= length;
             *registration = base;
             return self.result;
           },
       .deregister_memory =
           [](void* context, void* base, size_t length, void* registration) {
             auto& self = *static_cast<Device*>(context);
             EXPECT_EQ(registration, base);
             self.last = {static_cast<std::byte*>(base), length};
             if (self.backed && Arena::offset_of(base, length)) {
               EXPECT_GE(backed_bytes(), length) << "the pages went first";
             }
             ++self.deregistered;
           }}};
};

}  // namespace mpnd::test
