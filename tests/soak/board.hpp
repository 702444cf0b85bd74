// What the soak's processes know of each other, in memory that the supervisor maps before it forks.
#pragma once

#include <fmt/format.h>
#include <millpond/millpond.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <source_location>

namespace soak {

/// The first slots' processes live to the end. The others' are killed and replaced.
inline constexpr unsigned kSurvivors = 2;
inline constexpr unsigned kSlots = 4;
inline constexpr unsigned kMostThreads = 2;

enum Transport : unsigned { kShm = 1, kNetwork = 2 };

/// One process. It is written once, before its number appears in a slot.
struct Life {
  unsigned slot;
  unsigned generation;  ///< How many have had its slot before.
  unsigned transports;
  uint64_t seed;
  mpnd_address address;
  std::atomic<bool> doomed;  ///< Set before it is killed: only then may its loss be reported.
};

/// What a survivor has, once it is alone with the others and all is still.
struct Holdings {
  size_t descriptors;
  size_t stranded;  ///< Descriptors beside those, which are libfabric's to close.
  size_t mappings;  ///< Of shared memory.
  size_t objects;   ///< Held, from any pool: requests, messages and buffers.
  size_t resident;
  size_t heap;
};

struct Board {
  static constexpr size_t kLives = 1 << 20;

  std::array<std::atomic<uint32_t>, kSlots> current;  ///< Indices of lives. 0 for none.
  std::atomic<bool> resting;                          ///< Survivors start nothing.
  std::atomic<bool> over;
  std::atomic<unsigned> resters;  ///< Threads of survivors that have nothing under way.
  std::atomic<unsigned> audit;    ///< Goes up to ask for holdings...
  std::array<std::atomic<unsigned>, kSurvivors> audited;  ///< ...and this follows.
  std::array<Holdings, kSurvivors> holdings;
  /// The tags of messages between survivors, added when sent and subtracted when received.
  std::atomic<uint64_t> in_transit;
  std::array<std::atomic<uint64_t>, kSurvivors * kSurvivors> turns;  ///< Of each with each.
  std::atomic<uint64_t> operations;
  std::atomic<uint64_t> bytes_checked;
  std::array<Life, kLives> lives;
};

[[noreturn]] inline void fail(std::string_view what,
                              std::source_location where = std::source_location::current()) {
  fmt::print(stderr, "{}:{}: process {}: {} (last error: {})\n", where.file_name(), where.line(),
             getpid(), what, mpnd_last_error());
  _exit(1);
}

inline void ok(mpnd_status status, std::source_location where = std::source_location::current()) {
  if (status < 0) fail(mpnd_status_name(status), where);
}

/// Runs the process of that life until the board says that all is over.
void live(Board& board, uint32_t life);

}  // namespace soak
