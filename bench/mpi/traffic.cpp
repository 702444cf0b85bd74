// mpi_traffic PATTERN SIZE [PATTERN SIZE...]: the MPI program that is timed, on two ranks.
//
// It answers each count on its standard input with the seconds that so many rounds take. A count of
// 0 moves on to the next pattern.
#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "bench/harness/deep_queues.hpp"
#include "bench/harness/sweep.hpp"

namespace bench {
namespace {

/// Shaped like measure::Link. MPI's errors are fatal, so no call's result is looked at.
struct MpiLink {
  using Request = MPI_Request;

  static int length(Bytes bytes) { return static_cast<int>(bytes.size()); }

  static void send(unsigned peer, uint64_t tag, Bytes message) {
    MPI_Send(message.data(), length(message), MPI_BYTE, static_cast<int>(peer),
             static_cast<int>(tag), MPI_COMM_WORLD);
  }

  static void receive(unsigned peer, uint64_t tag, Bytes room) {
    MPI_Recv(room.data(), length(room), MPI_BYTE, static_cast<int>(peer), static_cast<int>(tag),
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

  static void start_send(unsigned peer, uint64_t tag, Bytes message, Request& request) {
    MPI_Isend(message.data(), length(message), MPI_BYTE, static_cast<int>(peer),
              static_cast<int>(tag), MPI_COMM_WORLD, &request);
  }

  static void start_receive(unsigned peer, uint64_t tag, uint64_t /*ignore*/, Bytes room,
                            Request& request) {
    MPI_Irecv(room.data(), length(room), MPI_BYTE, static_cast<int>(peer), static_cast<int>(tag),
              MPI_COMM_WORLD, &request);
  }

  static void wait(std::span<Request> requests) {
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

  static void progress() {}
};

/// Shaped like measure::Rank. A rank that waits in MPI spins, and would disturb the other
/// contenders. So between samples rank 0 sleeps on its input, and rank 1 until a signal.
class MpiRank {
 public:
  MpiRank() {
    sigemptyset(&wake_up_);
    sigaddset(&wake_up_, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &wake_up_, nullptr);  // Before MPI starts any thread.
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &index_);
    MPI_Bcast(&sleeper_, 1, MPI_INT, 1, MPI_COMM_WORLD);
    pin(index_);
  }

  [[nodiscard]] unsigned index() const { return index_; }

  static void barrier(const auto& /*meanwhile*/) { MPI_Barrier(MPI_COMM_WORLD); }

  void serve(const Loop& answer) const {
    while (const uint64_t count = next_count()) {
      MPI_Barrier(MPI_COMM_WORLD);
      reply(answer(count));
    }
    if (std::cin) reply(0);
  }

 private:
  [[nodiscard]] uint64_t next_count() const {
    uint64_t count = 0;
    if (index_ == 0) {
      std::cin >> count;
      kill(sleeper_, SIGRTMIN);
    } else {
      int signal = 0;
      sigwait(&wake_up_, &signal);
    }
    MPI_Bcast(&count, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return count;
  }

  void reply(double seconds) const {
    if (index_ != 0) return;
    fmt::print("{}\n", seconds);
    flush_output();
  }

  int index_ = 0;
  pid_t sleeper_ = getpid();
  sigset_t wake_up_{};
};

void serve_pattern(const MpiRank& rank, std::string_view name, size_t size) {
  MpiLink link;
  if (name == "latency") return serve_traffic<PingPong>(link, rank, {size, 1, Memory::kPlain});
  if (name == "match") return serve_traffic<Posted>(link, rank, {.window = size});
  const size_t window = name == "rate"        ? kRateWindow
                        : name == "bandwidth" ? kBandwidthWindow
                                              : window_for(size);
  serve_traffic<Stream>(link, rank, {size, window, Memory::kPlain});
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const bench::MpiRank rank;
  for (int word = 1; word + 1 < argc; word += 2) {
    bench::serve_pattern(rank, argv[word], std::stoul(argv[word + 1]));
  }
  return MPI_Finalize();
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", argv[0], error.what());
  return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
