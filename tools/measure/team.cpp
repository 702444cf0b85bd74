#include "tools/measure/team.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <memory>
#include <optional>
#include <system_error>

#include "runtime/base/system.hpp"
#include "tools/measure/cpus.hpp"

namespace measure {

/// Memory that the ranks share.
struct Rank::Board {
  static constexpr unsigned kMostRanks = 1024;

  struct Slot {
    size_t length;
    std::array<char, 4096> bytes;
  };

  std::atomic<uint64_t> arrivals;
  std::array<Slot, kMostRanks> slots;
};

namespace {

constexpr int kAnswerTimeoutMs = 300'000;
constexpr int kGraceMs = 5'000;

void check_call(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

/// A failure shows as the end of the other side's answers.
void write_line(int socket, std::string_view text) {
  const std::string line = fmt::format("{}\n", text);
  mpnd::uninterrupted([&] { return send(socket, line.data(), line.size(), MSG_NOSIGNAL); });
}

[[noreturn]] void give_up(int socket, const std::exception& error) {
  write_line(socket, error.what());
  _exit(EXIT_FAILURE);
}

/// Null once the other side has gone.
std::optional<std::string> read_line(int socket) {
  std::string line;
  for (char letter = 0; mpnd::uninterrupted([&] { return read(socket, &letter, 1); }) == 1;) {
    if (letter == '\n') return line;
    line += letter;
  }
  return {};
}

std::string how_it_ended(pid_t process) {
  siginfo_t end{};
  mpnd::uninterrupted([&] { return waitid(P_PID, process, &end, WEXITED | WNOWAIT); });
  return end.si_code == CLD_EXITED ? fmt::format("exited with status {}", end.si_status)
                                   : fmt::format("died: {}", strsignal(end.si_status));
}

}  // namespace

void Rank::barrier(const std::function<void()>& meanwhile) const {
  const uint64_t complete = (board_->arrivals++ / count_ + 1) * count_;
  while (board_->arrivals < complete) {
    if (meanwhile) meanwhile();
    sched_yield();
  }
}

std::vector<std::string> Rank::exchange(std::string_view bytes) const {
  Board::Slot& mine = board_->slots.at(index_);
  if (bytes.size() > mine.bytes.size()) throw std::length_error("too many bytes to exchange");
  mine.length = bytes.copy(mine.bytes.data(), bytes.size());
  barrier();
  std::vector<std::string> all;
  for (const Board::Slot& slot : std::span(board_->slots).first(count_)) {
    all.emplace_back(slot.bytes.data(), slot.length);
  }
  barrier();
  return all;
}

void Rank::serve(const Loop& answer) const {
  while (const auto count = read_line(socket_)) {
    barrier();
    try {
      write_line(socket_, fmt::format("{}", answer(std::stoull(*count))));
    } catch (const std::exception& error) {
      give_up(socket_, error);  // Unwinding would free buffers that are still in use.
    }
  }
}

void Rank::execute(std::vector<std::string> command) const {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  unpin();
  check_call(dup2(socket_, STDIN_FILENO) >= 0 && dup2(socket_, STDOUT_FILENO) >= 0, "dup2");
  execvp(arguments[0], arguments.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + command.at(0));
}

Team::Team(unsigned count, const std::function<void(const Rank&)>& body) {
  if (count == 0 || count > Rank::Board::kMostRanks) {
    throw std::invalid_argument(
        fmt::format("{} processes: not accepted; use 1 to {}", count, Rank::Board::kMostRanks));
  }
  void* memory =
      mmap(nullptr, sizeof(Rank::Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check_call(memory != MAP_FAILED, "cannot map memory for the processes to share");
  const auto unmap = [](Rank::Board* board) { munmap(board, sizeof *board); };
  const std::unique_ptr<Rank::Board, decltype(unmap)> board(static_cast<Rank::Board*>(memory));
  cpus();                // Chosen before any rank is pinned.
  std::fflush(nullptr);  // Or each rank would print what is buffered.
  members_.reserve(count);
  try {
    for (unsigned index = 0; index < count; ++index) {
      std::array<int, 2> ends{};
      check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0,
                 "cannot make a socket");
      members_.push_back({-1, ends[0]});
      start(Rank(index, count, ends[1], *board), ends[1], body);
    }
  } catch (...) {
    dismiss(0);
    throw;
  }
}

void Team::start(const Rank& rank, int socket, const std::function<void(const Rank&)>& body) {
  const pid_t parent = getpid();
  const pid_t process = members_.back().process = fork();
  if (process != 0) {
    close(socket);
    check_call(process > 0, "cannot start a process");
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  for (const Member& member : members_) close(member.socket);
  try {
    pin(rank.index());
    body(rank);
    _exit(EXIT_SUCCESS);
  } catch (const std::exception& error) {
    give_up(socket, error);
  }
}

Team::~Team() { dismiss(kGraceMs); }

std::vector<double> Team::ask(uint64_t count) {
  if (members_.empty()) throw std::logic_error("the team has failed already");
  std::vector<pollfd> waits;
  for (const Member& member : members_) {
    write_line(member.socket, std::to_string(count));
    waits.push_back({.fd = member.socket, .events = POLLIN});
  }
  std::vector<double> answers(waits.size());
  for (size_t left = waits.size(); left > 0;) {
    if (mpnd::uninterrupted([&] { return poll(waits.data(), waits.size(), kAnswerTimeoutMs); }) <=
        0) {
      abandon(fmt::format("no process answered in {} s", kAnswerTimeoutMs / 1000));
    }
    for (size_t index = 0; index < waits.size(); ++index) {
      if (waits[index].revents == 0) continue;
      const auto line = read_line(waits[index].fd);
      if (!line)
        abandon(fmt::format("process {} {}", index, how_it_ended(members_[index].process)));
      const char* end = line->data() + line->size();
      if (line->empty() || std::from_chars(line->data(), end, answers[index]).ptr != end) {
        abandon(*line);
      }
      --left;
    }
  }
  return answers;
}

void Team::abandon(const std::string& cause) {
  dismiss(0);
  throw std::runtime_error(cause);
}

void Team::dismiss(int grace_ms) noexcept {
  // Closing would not do: the ranks of later teams have inherited these descriptors.
  for (const Member& member : members_) shutdown(member.socket, SHUT_WR);
  for (const Member& member : members_) {
    if (member.process > 0) {
      pollfd hang_up{.fd = member.socket};
      if (poll(&hang_up, 1, grace_ms) <= 0) grace_ms = 0;
      kill(member.process, SIGKILL);
      mpnd::uninterrupted([&] { return waitpid(member.process, nullptr, 0); });
    }
    close(member.socket);
  }
  members_.clear();
}

}  // namespace measure
