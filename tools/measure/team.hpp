// Processes that take samples on request, and sleep in between.
#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/measure/figures.hpp"

namespace measure {

/// One process of a team, as it sees itself.
class Rank {
 public:
  struct Board;

  Rank(unsigned index, unsigned count, int socket, Board& board)
      : index_(index), count_(count), socket_(socket), board_(&board) {}

  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] unsigned count() const { return count_; }

  /// Returns once every rank has called it. Calls `meanwhile`, if given, while it waits.
  void barrier(const std::function<void()>& meanwhile = {}) const;

  /// Every rank gives some bytes, and gets those of all, in order.
  [[nodiscard]] std::vector<std::string> exchange(std::string_view bytes) const;

  /// The same for a plain value.
  template <class Value>
  [[nodiscard]] std::vector<Value> gather(const Value& mine) const {
    std::vector<Value> all;
    for (const std::string& bytes : exchange({reinterpret_cast<const char*>(&mine), sizeof mine})) {
      bytes.copy(reinterpret_cast<char*>(&all.emplace_back()), sizeof mine);
    }
    return all;
  }

  /// Answers Team::ask until the team is dismissed. All ranks start `answer` together.
  void serve(const Loop& answer) const;

  /// Becomes another program, which serves by reading a count from each line of its standard input
  /// and printing a line with the answer, until the input ends.
  [[noreturn]] void execute(std::vector<std::string> command) const;

 private:
  unsigned index_;
  unsigned count_;
  int socket_;
  Board* board_;
};

/// If a rank throws or dies, the others are killed and the next call here throws. If this process
/// dies, so do the ranks.
class Team {
 public:
  /// Forks `count` processes, pins each by its index and runs `body` in them. The caller must have
  /// no other thread.
  Team(unsigned count, const std::function<void(const Rank&)>& body);
  Team(const Team&) = delete;
  /// Dismisses the ranks, and kills those that are slow to leave.
  ~Team();

  /// Every rank's answer to `count`.
  std::vector<double> ask(uint64_t count);

  /// The first rank's answer, which makes a team a Loop.
  double operator()(uint64_t count) { return ask(count).front(); }

 private:
  struct Member {
    pid_t process;
    int socket;
  };

  void start(const Rank& rank, int socket, const std::function<void(const Rank&)>& body);
  [[noreturn]] void abandon(const std::string& cause);
  void dismiss(int grace_ms) noexcept;

  std::vector<Member> members_;
};

}  // namespace measure
