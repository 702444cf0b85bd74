// What a job finds on a host, and what it leaves there.
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

constexpr std::array kScratchFolders{"/dev/shm", "/var/tmp", "/run"};

/// Gives the process and its children empty scratch folders and System V objects of their own.
void isolate(unsigned long flags) {
  if (unshare(CLONE_NEWNS | CLONE_NEWIPC) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    Process::skip("this user cannot make a mount namespace");
  }
  // Under chroot, a process that changes its mount namespace loses the path of its own program.
  if (!shares_memory() &&
      !std::filesystem::exists(std::filesystem::read_symlink("/proc/self/exe"))) {
    Process::skip("the plug-ins cannot be found from a new mount namespace here");
  }
  for (const char* folder : kScratchFolders) equal(mount("none", folder, "tmpfs", flags, ""), 0);
}

/// The name of the abstract socket on which an endpoint listens. It is in the address.
std::string socket_name(const mpnd_address& address) {
  unsigned long long name = 0;
  std::memcpy(&name, address.bytes + 16, sizeof name);
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "millpond-%016llx", name);
  return text.data();
}

std::string contents_of(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(Container, NeedsNowhereToWriteAFile) {
  run_bare({2}, [](Process& process) {
    isolate(MS_RDONLY);
    const Rank rank(process);
    trade_every_kind(rank, rank.other());
  });
}

TEST(Container, JobWhoseRanksAreAllKilledLeavesNothingAndStartsAgain) {
  run_bare({1}, [](Process&) {
    isolate(0);
    for (int start = 0; start < 2; ++start) {
      std::array<int, 2> names{};
      equal(pipe(names.data()), 0);
      run({2, Job::kAll}, [&](Rank& rank) {
        trade_every_kind(rank, rank.other());
        if (rank.number() == 0) equal(write(names[1], rank.addresses.data(), 2 * 64), 2 * 64);
        rank.meet();
        raise(SIGKILL);
      });
      std::array<mpnd_address, 2> addresses{};
      equal(read(names[0], &addresses, sizeof addresses), sizeof addresses);
      for (const mpnd_address& address : addresses) {
        equal(contents_of("/proc/net/unix").find(socket_name(address)), std::string::npos);
      }
      for (const char* folder : kScratchFolders) equal(entries_in(folder), 0);
      equal(std::ranges::count(contents_of("/proc/sysvipc/shm"), '\n'), 1);
    }
  });
}

TEST(Container, InterfaceThatIsDownIsPassedOver) {
#ifndef MILLPOND_TEST_OFI
  GTEST_SKIP() << "this build has no ofi transport";
#endif
  if (!shares_memory()) GTEST_SKIP() << "it chooses its own transport";
  run_bare({1}, [](Process&) {
    if (unshare(CLONE_NEWNET) != 0 ||
        std::system("PATH=$PATH:/usr/sbin:/sbin; ip link add first type veth peer name second &&"
                    "ip address add 192.0.2.1/24 dev first && ip link set lo up") != 0) {
      Process::skip("this user cannot make a network namespace with a veth pair");
    }
    unsetenv("MPND_INTERFACE");
    ok(mpnd_setting_set("MPND_INTERFACE", nullptr));
    ok(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
    run_processes({2}, [](Process& process) {
      const Rank rank(process);
      holds(std::strstr(rank.query(rank.other()).detail, " on lo ") != nullptr, "it is not on lo");
      rank.greet(rank.other());
    });
    ok(mpnd_setting_set("MPND_INTERFACE", "first"));
    mpnd_endpoint endpoint = nullptr;
    is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "is not up");
  });
}

TEST(Container, LocalCallersThatStallOrTalkNonsenseAreRefusedAndTheJobGoesOn) {
  run({2}, [](Rank& rank) {
    sockaddr_un where{.sun_family = AF_UNIX};
    const size_t length = socket_name(rank.addresses[rank.number()]).copy(where.sun_path + 1, 100);
    rank.meet();
    const size_t before = open_descriptors();
    const Payload noise(1000);
    std::vector<int> strangers;
    for (const size_t words : {0, 0, 1, 64, 392, 1000}) {
      const int stranger = strangers.emplace_back(socket(AF_UNIX, SOCK_SEQPACKET, 0));
      equal(connect(stranger, reinterpret_cast<sockaddr*>(&where), 3 + length), 0);
      if (words == 0) continue;
      equal(write(stranger, noise.data(), words), words);
      pollfd watched{stranger, 0};
      rank.progress_until([&] { return poll(&watched, 1, 0) == 1; });  // It hangs up on them.
    }
    rank.meet();
    for (const int stranger : std::span(strangers).subspan(1)) close(stranger);
    // What is left is both ends of the silent call.
    rank.progress_until([&] { return open_descriptors() == before + 2; });
    rank.meet();
    trade_every_kind(rank, rank.other());
    equal(rank.statistic("peers_connected"), 1);
    close(strangers.front());
  });
}

}  // namespace
}  // namespace mpnd::test
