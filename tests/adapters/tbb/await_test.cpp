#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <millpond/endpoint.hpp>
#include <millpond/tbb_await.hpp>

#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

class Await : public testing::Test {
 protected:
  mpnd_event send(uint64_t tag, uint64_t value, uint64_t flags) {
    const auto start = [&](const mpnd_options* options) {
      return mpnd_isend(endpoint_.handle(), self_, tag, &value, sizeof value, options, nullptr);
    };
    return millpond::await(start, {.flags = flags});
  }

  mpnd_event receive(uint64_t tag, millpond::Bytes room, mpnd_request* request = nullptr) {
    return millpond::await([&](const mpnd_options* options) {
      return mpnd_irecv(endpoint_.handle(), self_, tag, 0, room.data(), room.size(), options,
                        request);
    });
  }

  millpond::Endpoint endpoint_{
      {.flags = MPND_ENDPOINT_SHARED | MPND_ENDPOINT_PROGRESS_THREAD | MPND_ENDPOINT_LOCAL}};
  mpnd_peer self_ = endpoint_.add_peer(endpoint_.address());
};

// Each task waits for the one before it, and they start in a mixed order. Any wait that kept its
// thread would hang the chain.
TEST_F(Await, ManyMoreTasksThanThreadsWaitAtOnce) {
  constexpr uint64_t kTasks = 50;
  for (const int threads : {1, 2}) {
    uint64_t total = 0;
    oneapi::tbb::task_arena(threads).execute([&] {
      oneapi::tbb::task_group group;
      for (uint64_t i = 0; i < kTasks; ++i) {
        group.run([this, link = i * 7 % kTasks] {
          uint64_t value = 0;
          receive(link, millpond::bytes_of(value));
          send(link + 1, value + 1, MPND_SYNCHRONOUS);
        });
      }
      group.run([&] { receive(kTasks, millpond::bytes_of(total)); });
      group.run_and_wait([&] { send(0, 0, 0); });
    });
    EXPECT_EQ(total, kTasks);
  }
}

TEST_F(Await, TruncationIsReturnedAndOtherFailuresThrow) {
  oneapi::tbb::task_arena(1).execute([&] {
    send(1, 42, 0);
    const mpnd_event cut = receive(1, {});
    EXPECT_EQ(cut.status, MPND_ERR_TRUNCATED);
    EXPECT_EQ(cut.length, sizeof(uint64_t));
    EXPECT_THROW(receive(1, {nullptr, 8}), millpond::Error);

    oneapi::tbb::task_group group;
    mpnd_request request = MPND_NO_REQUEST;
    const auto cancelled = [&] {
      group.run([&] { EXPECT_OK(mpnd_cancel(endpoint_.handle(), request)); });
      receive(2, {}, &request);
    };
    EXPECT_THROW(group.run_and_wait(cancelled), millpond::Error);
  });
}

}  // namespace
}  // namespace mpnd::test
