#include "runtime/buffers/buffers.hpp"

#include <atomic>
#include <thread>

#include "tests/runtime/buffers/fixture.hpp"

namespace mpnd::test {
namespace {

using millpond::Buffer;

/// Each way that a buffer is served: from a thread's cache, from a pool, and as an extent.
class EachKind : public testing::TestWithParam<size_t> {
  ScopedSetting arena_{"MPND_ARENA_MAX", "512M"};  // Which pools up to 128 KiB on one node.
};

INSTANTIATE_TEST_SUITE_P(Buffers, EachKind, testing::Values(200, 100'000, 200'000),
                         testing::PrintToStringParamName());

TEST_P(EachKind, IsReusedOncePut) {
  in_own_process([] {
    const void* first = Buffer(GetParam()).data();
    const size_t backed = backed_bytes();
    EXPECT_EQ(Buffer(GetParam()).data(), first);
    EXPECT_EQ(backed_bytes(), backed);
  });
}

TEST_P(EachKind, IsBackedBeforeItIsTouched) {
  in_own_process([] {
    const Buffer buffer(GetParam());
    const size_t backed = backed_bytes();
    fill({buffer.data(), buffer.capacity()}, 1);
    EXPECT_EQ(backed_bytes(), backed);
  });
}

TEST_P(EachKind, RepeatedPutAndInteriorPointerAreRefused) {
  in_own_process([] {
    std::byte* buffer = get_buffer(GetParam());
    size_t capacity = 0;
    EXPECT_STATUS(mpnd_buffer_put(buffer + 64), MPND_ERR_FOREIGN);
    EXPECT_EQ(held_capacity(buffer + 64), 0);
    EXPECT_OK(mpnd_buffer_put(buffer));
    EXPECT_STATUS(mpnd_buffer_put(buffer), MPND_ERR_NOT_HELD);
    EXPECT_STATUS(mpnd_buffer_capacity(buffer, &capacity), MPND_ERR_NOT_HELD);
    EXPECT_NE(Buffer(GetParam()).data(), Buffer(GetParam()).data());
  });
}

TEST_P(EachKind, TrimGivesBackAllThatIsNotHeld) {
  in_own_process([] {
    Buffer kept(GetParam());
    fill(kept, 4);
    const size_t needed = backed_bytes();
    std::vector<Buffer> others;
    while (backed_bytes() == needed) others.emplace_back(GetParam());
    const size_t peak = backed_bytes();
    others.clear();
    EXPECT_EQ(Buffer::trim(), peak - needed);
    EXPECT_TRUE(is_filled(kept, 4));
    kept = {};
    Buffer::trim();
    EXPECT_EQ(backed_bytes(), 0);
    kept = Buffer(GetParam());
    EXPECT_GE(backed_bytes(), GetParam());
  });
}

TEST_P(EachKind, StaysRegisteredUntilTrimmed) {
  in_own_process([] {
    Device device;
    for (int round = 0; round < 3; ++round) {
      const Buffer buffer(GetParam());
      EXPECT_EQ(device.registrar.buffer_registration(buffer.data()),
                device.registrar.buffer_registration(buffer.end() - 1));
      EXPECT_LE(device.last.data(), buffer.data());
      EXPECT_GE(device.last.data() + device.last.size(), buffer.end());
    }
    EXPECT_EQ(device.registered, 1);
    EXPECT_EQ(device.deregistered, 0);
    Buffer::trim();
    EXPECT_EQ(device.deregistered, 1);
    std::ignore = device.registrar.buffer_registration(Buffer(GetParam()).data());
    EXPECT_EQ(device.registered, 2);
  });
}

TEST_P(EachKind, ForkedChildHasItsOwnAndCannotTouchItsParents) {
  in_own_process([] {
    const Buffer buffer(GetParam());
    fill(buffer, 1);
    in_own_process([&] {
      EXPECT_STATUS(mpnd_buffer_put(buffer.data()), MPND_ERR_FOREIGN);
      const Descriptor zeros(open("/dev/zero", O_RDONLY), "open");
      EXPECT_EQ(read(zeros.get(), buffer.data(), 1), -1);
      fill(Buffer(GetParam()), 2);
      EXPECT_STATUS(mpnd_buffer_put(buffer.data()), MPND_ERR_FOREIGN);
      Buffer::trim();
    });
    EXPECT_TRUE(is_filled(buffer, 1));
  });
}

TEST_P(EachKind, ThreadsPassBuffersOnWhileOneTrims) {
  in_own_process([] {
    std::atomic<std::byte*> mailbox = get_buffer(GetParam());
    fill({mailbox.load(), GetParam()}, 1);
    std::vector<std::jthread> threads(3);
    for (int number = 0; std::jthread & thread : threads) {
      thread = std::jthread([&, mark = ++number] {
        for (int round = 0; round < 100; ++round) {
          Buffer mine(GetParam());
          fill(mine, mark);
          auto* sent = static_cast<std::byte*>(mine.release());
          const auto theirs = Buffer::adopt(mailbox.exchange(sent), GetParam());
          if (mark == 1 && round % 10 == 0) Buffer::trim();
          EXPECT_NE(*theirs.data(), std::byte{0});
          EXPECT_TRUE(is_filled(theirs, static_cast<int>(*theirs.data())));
        }
      });
    }
  });
}

TEST(Buffers, EverySizeIsAlignedAndOverlapsNoOther) {
  in_own_process([] {
    std::vector<Buffer> held;
    for (size_t size = 0; size < 300'000; size += 1 + size / 4) {
      const Buffer& buffer = held.emplace_back(size);
      ASSERT_GE(buffer.capacity(), size);
      const auto address = reinterpret_cast<uintptr_t>(buffer.data());
      ASSERT_EQ(address % (size >= page_size() ? page_size() : 64), 0) << size;
      fill({buffer.data(), buffer.capacity()}, static_cast<int>(held.size()));
    }
    for (int mark = 0; const Buffer& buffer : held) {
      EXPECT_TRUE(is_filled({buffer.data(), buffer.capacity()}, ++mark));
    }
  });
}

TEST(Buffers, BadInputIsNamed) {
  in_own_process([] {
    void* buffer = &buffer;
    size_t capacity = 0;
    for (int round = 0; round < 2; ++round) {  // Before the process has any buffer, and after.
      EXPECT_STATUS(mpnd_buffer_put(nullptr), MPND_ERR_FOREIGN, "message buffer");
      EXPECT_STATUS(mpnd_buffer_put(&capacity), MPND_ERR_FOREIGN, "message buffer");
      EXPECT_STATUS(mpnd_buffer_capacity(&capacity, &capacity), MPND_ERR_FOREIGN);
      EXPECT_STATUS(mpnd_buffer_get(1, nullptr), MPND_ERR_ARGUMENT, "null");
      EXPECT_STATUS(mpnd_buffer_get(SIZE_MAX, &buffer), MPND_ERR_LIMIT, "MPND_ARENA_MAX");
      EXPECT_EQ(buffer, nullptr);
      EXPECT_TRUE(Buffer(1));
    }
    EXPECT_STATUS(mpnd_buffer_put(millpond::Region::allocate(1).bytes().data()), MPND_ERR_FOREIGN);
  });
}

}  // namespace
}  // namespace mpnd::test
