#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <millpond/buffer_ring.hpp>
#include <millpond/doorbell.hpp>
#include <millpond/event_queue.hpp>
#include <millpond/receive_queue.hpp>

#include "tests/runtime/blocks/drivers.hpp"

namespace mpnd::test {
namespace {

/// From now on, any system call but exit kills this process.
bool forbid_system_calls() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)}};
  const sock_fprog program{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

using SteadyState = EachPolicy;
FOR_EACH_POLICY(SteadyState);

TEST_P(SteadyState, NoBlockMakesASystemCall) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer makes system calls of its own";
#endif
  millpond::BufferRing ring(4, 64, {.single_owner = single_owner()});
  millpond::Doorbells<uint64_t> doorbells;
  millpond::ReceiveQueue receives(4, {.single_owner = single_owner()});
  millpond::EventQueue events({.single_owner = single_owner()});
  const auto use_each = [&] {
    const std::array<mpnd_receive_entry, 1> batch{};
    if (!ring.claim() || !doorbells.allocate() || receives.post(batch).count != 1) return false;
    const auto receive = receives.take();
    return receive && receives.complete(receive->slot) == nullptr && events.post({}) &&
           events.take() && !events.take();
  };
  ASSERT_TRUE(use_each());

  constexpr int kNoFilter = 2;
  const pid_t child = fork();
  if (child == 0) {
    if (!forbid_system_calls()) _exit(kNoFilter);
    bool worked = true;
    for (unsigned round = 0; round < kRounds; ++round) worked &= use_each();
    _exit(worked ? 0 : 1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNoFilter) GTEST_SKIP() << "no seccomp here";
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace mpnd::test
