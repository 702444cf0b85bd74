// What a container or a batch system does to a process, and ways to watch one from outside.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/support/checks.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {

inline int install_filter(std::vector<sock_filter> filter, unsigned flags) {
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  if (result < 0) Process::skip("this system has no seccomp filters");
  return static_cast<int>(result);
}

/// From now on, the system call fails with EPERM.
inline void deny(uint32_t call) {
  install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)},
                 0);
}

/// Runs `work` on a new thread, and counts each system call of that thread in `count` before
/// letting it go ahead.
inline void count_system_calls(std::atomic<uint64_t>& count, const std::function<void()>& work) {
  std::atomic<int> listener = -1;
  const std::jthread worker([&] {
    listener = install_filter({BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)},
                              SECCOMP_FILTER_FLAG_NEW_LISTENER);
    work();
  });
  while (listener < 0) std::this_thread::yield();
  pollfd watched{listener, POLLIN};
  while (poll(&watched, 1, -1) > 0 && (watched.revents & POLLHUP) == 0) {
    seccomp_notif call{};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    ++count;
    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
  close(listener);
}

/// Sets the soft limit, and returns the one before.
inline rlim_t limit(int resource, rlim_t value) {
  rlimit limits{};
  getrlimit(resource, &limits);
  const rlim_t before = std::exchange(limits.rlim_cur, std::min(value, limits.rlim_max));
  equal(setrlimit(resource, &limits), 0);
  return before;
}

/// Confines the process to the first of its CPUs.
inline void use_one_cpu() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  int first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  CPU_ZERO(&cpus);
  CPU_SET(first, &cpus);
  equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

/// Runs `body` in a forked child, which must end well, and `meanwhile` in the parent.
inline void in_child(const std::function<void()>& body,
                     const std::function<void()>& meanwhile = {}) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    body();
    _exit(0);
  }
  if (meanwhile) meanwhile();
  int status = -1;
  waitpid(child, &status, 0);
  equal(status, 0);
}

inline size_t entries_in(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

inline size_t open_descriptors() { return entries_in("/proc/self/fd"); }

inline size_t open_mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

inline bool is_stopped(pid_t process) {
  std::string status;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), status);
  return status.find(") T ") != status.npos;
}

/// A line of a file such as /proc/self/status, in bytes.
inline size_t memory_figure(const char* file, const std::string& name) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(name)) return std::stoull(line.substr(name.size())) * kKiB;
  }
  Process::skip("/proc does not tell the process's memory");
}

/// As `ulimit -v`, counted from what is mapped now: terabytes, under a sanitizer.
inline void leave_address_space(size_t bytes) {
  limit(RLIMIT_AS, memory_figure("/proc/self/status", "VmSize:") + bytes);
}

/// Collects what the process prints on standard error.
class ErrorOutput {
 public:
  ErrorOutput() { dup2(file_, STDERR_FILENO); }
  ErrorOutput(const ErrorOutput&) = delete;
  ~ErrorOutput() {
    dup2(original_, STDERR_FILENO);
    close(original_);
    close(file_);
  }

  [[nodiscard]] size_t lines_with(std::string_view text) const {
    std::ifstream lines("/proc/self/fd/" + std::to_string(file_));
    size_t count = 0;
    for (std::string line; std::getline(lines, line);) count += line.find(text) != line.npos;
    return count;
  }

 private:
  int original_ = dup(STDERR_FILENO);
  int file_ = memfd_create("stderr", 0);
};

}  // namespace mpnd::test
