// Runs a test's body in several real processes.
//
// The test's own process only supervises: it relays the children's exchanges, and fails the test if
// one of them fails, crashes, leaks or hangs. In a child, the first failed expectation is fatal.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace mpnd::test {

struct Job {
  static constexpr int kAll = -2;

  unsigned size = 2;
  int victim = -1;  ///< The process that is meant to die of SIGKILL, if any, or kAll.
  std::chrono::seconds deadline{60};
};

/// A child's view of its job.
class Process {
 public:
  using Record = std::array<char, 64>;
  static constexpr int kSkipped = 77;

  Process(unsigned number, unsigned size, int up, int down)
      : number_(number), size_(size), up_(up), down_(down) {}

  [[nodiscard]] unsigned number() const { return number_; }
  [[nodiscard]] unsigned size() const { return size_; }

  /// Everyone's `value`, by number, once every living process has given one. `wait`, if given, is
  /// called first, and returns when its descriptor is readable.
  template <class T>
  std::vector<T> exchange(const T& value, const std::function<void(int)>& wait = {}) const {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Record));
    Record mine{};
    std::memcpy(mine.data(), &value, sizeof(T));
    EXPECT_EQ(TEMP_FAILURE_RETRY(write(up_, &mine, sizeof mine)), ssize_t{sizeof mine});
    if (wait) wait(down_);
    std::vector<T> values(size_);
    for (T& each : values) {
      Record record;
      EXPECT_EQ(TEMP_FAILURE_RETRY(read(down_, &record, sizeof record)), ssize_t{sizeof record});
      std::memcpy(&each, record.data(), sizeof(T));
    }
    return values;
  }

  void barrier() const { exchange(0); }

  /// For a process forked from this one: stops passing for it in the supervisor's eyes.
  void leave() const { close(up_); }

  /// Ends the whole job, and has the test reported as skipped.
  [[noreturn]] static void skip(const char* reason) {
    std::printf("%s\n", reason);
    std::fflush(stdout);
    _exit(kSkipped);
  }

 private:
  unsigned number_;
  unsigned size_;
  int up_;
  int down_;
};

class Supervisor {
 public:
  Supervisor(const Job& job, const std::function<void(Process&)>& body) : job_(job) {
    std::fflush(nullptr);
    for (unsigned number = 0; number < job.size; ++number) start(number, body);
  }
  Supervisor(const Supervisor&) = delete;
  ~Supervisor() {
    for (Child& child : children_) {
      if (child.running()) kill(child.pid, SIGKILL);
    }
    for (Child& child : children_) {
      if (child.running()) reap(child);
    }
  }

  /// Returns when all have ended well, or one has not.
  void watch() {
    using std::chrono::steady_clock;
    const auto deadline = steady_clock::now() + job_.deadline;
    while (std::ranges::any_of(children_, &Child::running)) {
      if (steady_clock::now() > deadline) FAIL() << "hung:" << describe();
      std::vector<pollfd> pipes(children_.size());
      for (size_t i = 0; i < pipes.size(); ++i) pipes[i] = {children_[i].up, POLLIN};
      poll(pipes.data(), pipes.size(), 1000);
      for (unsigned number = 0; number < job_.size; ++number) {
        if (pipes[number].revents == 0 || hear(children_[number])) continue;
        const int status = reap(children_[number]);
        if (WIFEXITED(status) && WEXITSTATUS(status) == Process::kSkipped) GTEST_SKIP();
        if (!is_as_planned(number, status)) {
          FAIL() << "process " << number
                 << (WIFEXITED(status) ? " exited with " + std::to_string(WEXITSTATUS(status))
                                       : std::string(" died: ") + strsignal(WTERMSIG(status)));
        }
      }
      release_if_all_wait();
    }
  }

 private:
  struct Child {
    pid_t pid;
    int up;
    int down;
    int down_reader;  // Held, so that writing to a child that has just died raises no SIGPIPE.
    bool waiting = false;
    Process::Record record{};

    [[nodiscard]] bool running() const { return up >= 0; }
  };

  struct ExitOnFailure : testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& result) override {
      if (!result.failed()) return;
      std::fflush(stdout);
      _exit(1);
    }
  };

  void start(unsigned number, const std::function<void(Process&)>& body) noexcept {
    std::array<int, 2> up;
    std::array<int, 2> down;
    if (pipe2(up.data(), O_CLOEXEC) != 0 || pipe2(down.data(), O_CLOEXEC) != 0) std::abort();
    const pid_t pid = fork();
    if (pid < 0) std::abort();
    if (pid > 0) {
      close(up[1]);
      children_.push_back({pid, up[0], down[1], down[0]});
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (Child& sibling : children_) close_pipes(sibling);
    close(up[0]);
    close(down[1]);
    testing::UnitTest::GetInstance()->listeners().Append(
        std::make_unique<ExitOnFailure>().release());
    Process process(number, job_.size, up[1], down[0]);
    body(process);
    std::exit(0);  // Not _exit: the sanitizers give their verdict at exit.
  }

  /// False once the child has ended.
  static bool hear(Child& child) {
    child.waiting = read(child.up, &child.record, sizeof child.record) > 0;
    return child.waiting;
  }

  static void close_pipes(Child& child) {
    for (int* end : {&child.up, &child.down, &child.down_reader}) close(std::exchange(*end, -1));
  }

  static int reap(Child& child) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child.pid, &status, 0));
    close_pipes(child);
    return status;
  }

  [[nodiscard]] bool is_as_planned(unsigned number, int status) const {
    if (job_.victim != Job::kAll && std::cmp_not_equal(number, job_.victim)) return status == 0;
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  }

  void release_if_all_wait() {
    std::vector<Process::Record> records;
    for (const Child& child : children_) {
      if (child.running() && !child.waiting) return;
      records.push_back(child.record);
    }
    const auto bytes = static_cast<ssize_t>(records.size() * sizeof(Process::Record));
    for (Child& child : children_) {
      if (!std::exchange(child.waiting, false)) continue;
      EXPECT_EQ(write(child.down, records.data(), bytes), bytes);
    }
  }

  [[nodiscard]] std::string describe() const {
    std::string text;
    for (size_t number = 0; const Child& child : children_) {
      const char* state = child.waiting ? " is at a barrier;" : " is busy;";
      text += " process " + std::to_string(number++) + (child.running() ? state : " has ended;");
    }
    return text;
  }

  Job job_;
  std::vector<Child> children_;
};

/// The caller must have no other thread.
inline void run_processes(const Job& job, const std::function<void(Process&)>& body) {
  Supervisor(job, body).watch();
}

/// A new process has no arena and has not read the topology, so its settings and limits take
/// effect.
inline void in_own_process(const std::function<void()>& body) {
  run_processes({.size = 1}, [&](Process&) { body(); });
}

}  // namespace mpnd::test
