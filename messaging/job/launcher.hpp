// What a job needs of whatever started it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace mpnd {

/// As it stands, that of a job of one.
class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  virtual ~Launcher() = default;

  /// Gives the other ranks some bytes, and returns once all have given theirs.
  virtual void exchange(const std::string& mine) { mine_ = mine; }
  /// What a rank gave in the last exchange.
  virtual std::string given_by(uint32_t /*rank*/) { return mine_; }
  /// Calls `meanwhile` over and over, unless it is empty. That must not throw.
  virtual void barrier(const std::function<void()>& /*meanwhile*/) {}

  uint32_t rank = 0;
  uint32_t ranks = 1;

 private:
  std::string mine_;
};

/// Raises if PMIx is missing from this build or this machine, or its server does not answer.
std::unique_ptr<Launcher> connect_to_pmix();

}  // namespace mpnd
