#include "tests/conformance/steps.hpp"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <new>
#include <utility>

namespace mpnd::test {
namespace {

Fault planned;
uint64_t steps_left = UINT64_MAX;
const char** struck = nullptr;
bool failed = false;
thread_local bool watching = false;
thread_local bool failing = false;

/// Returns whether the step is to fail.
bool take_step(const char* name, bool can_fail) {
  const bool fails = planned == Fault::kFailOnce || planned == Fault::kFailFromNow;
  if (!watching || struck == nullptr || (fails && !can_fail)) return false;
  if (failing) return true;
  if (*struck != nullptr || steps_left-- != 0) return false;
  *struck = name;
  if (!fails) raise(planned == Fault::kKill ? SIGKILL : SIGSTOP);
  failing = planned == Fault::kFailFromNow;
  return failed = fails;
}

bool set_errno(int error) {
  errno = error;
  return true;
}

bool run_out_of_heap() { throw std::bad_alloc(); }

void* page_of(void* address) {
  return static_cast<char*>(address) - reinterpret_cast<uintptr_t>(address) % getpagesize();
}

void on_touch(int, siginfo_t* info, void*) {
  const bool watched = std::exchange(watching, false);
  // A fault that is not ours comes again, and ends the process.
  if (info->si_code != SEGV_ACCERR ||
      mprotect(page_of(info->si_addr), 1, PROT_READ | PROT_WRITE) != 0) {
    signal(SIGSEGV, SIG_DFL);
  }
  watching = watched;
  step("the middle of a copy");
}

}  // namespace

void plan_fault(Fault fault, uint64_t step, const char*& struck_at) {
  struck = &struck_at;
  planned = fault;
  steps_left = step;
}

bool take_failure() { return std::exchange(failed, false); }

void step(const char* name) { take_step(name, false); }

Watched::Watched() { watching = true; }

Watched::~Watched() { watching = failing = false; }

void trap_page(void* memory) {
  struct sigaction action{};
  action.sa_sigaction = on_touch;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  mprotect(page_of(memory), 1, PROT_NONE);
}

}  // namespace mpnd::test

// CMakeLists.txt reads the names from the lines below. Every argument of these calls is a word, and
// passing on more words than a function takes is harmless.
using Word = intptr_t;

#define WRAP(name, fails)                                                         \
  extern "C" Word __real_##name(Word, Word, Word, Word, Word, Word);              \
  extern "C" Word __wrap_##name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    if (mpnd::test::take_step(#name, true) && (fails)) return -1;                 \
    return __real_##name(a, b, c, d, e, f);                                       \
  }
#define WRAP_CALL(name, error) WRAP(name, mpnd::test::set_errno(error))
#define WRAP_ADDING(name) WRAP(name, int(b) == EPOLL_CTL_ADD && mpnd::test::set_errno(ENOMEM))
#define WRAP_NEW(name) WRAP(name, mpnd::test::run_out_of_heap())

WRAP_NEW(_Znwm)
WRAP_NEW(_Znam)
WRAP_NEW(_ZnwmSt11align_val_t)
WRAP_CALL(accept4, EMFILE)
WRAP_CALL(bind, ENOMEM)
WRAP_CALL(connect, ENOMEM)
WRAP_CALL(epoll_create1, EMFILE)
WRAP_ADDING(epoll_ctl)
WRAP_CALL(eventfd, EMFILE)
WRAP_CALL(fallocate, ENOSPC)
WRAP_CALL(ftruncate, EFBIG)
WRAP_CALL(getifaddrs, ENOMEM)
WRAP_CALL(getrandom, ENOSYS)
WRAP_CALL(getsockname, ENOBUFS)
WRAP_CALL(listen, EADDRINUSE)
WRAP_CALL(madvise, ENOMEM)
WRAP_CALL(memfd_create, EMFILE)
WRAP_CALL(mmap, ENOMEM)
WRAP_CALL(mprotect, ENOMEM)
WRAP_CALL(ppoll, ENOMEM)
WRAP_CALL(process_vm_readv, ENOMEM)
WRAP_CALL(recv, ENOMEM)
WRAP_CALL(recvmsg, ENOMEM)
WRAP_CALL(send, ENOBUFS)
WRAP_CALL(sendmsg, ENOBUFS)
WRAP_CALL(setsockopt, ENOMEM)
WRAP_CALL(socket, EMFILE)
WRAP_CALL(timerfd_create, EMFILE)
