// When the ofi plug-in is loaded, and what it chooses. These need a process that has not loaded it.
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "numa/nic.hpp"
#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"
#include "transport/net/lifeline.hpp"

namespace mpnd::test {
namespace {

#ifdef MILLPOND_TEST_OFI

bool has_libfabric() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libfabric") !=
         std::string::npos;
}

void leave_every_network() {
  if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
    Process::skip("this user cannot make a network namespace");
  }
  unsetenv("MPND_INTERFACE");
  ok(mpnd_setting_set("MPND_INTERFACE", nullptr));
}

void keep_only_loopback() {
  leave_every_network();
  ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  equal(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback), 0);
}

/// For endpoints that are each a job of one.
mpnd_peer add(const Rank& rank, const Rank& other) {
  mpnd_peer peer = 0;
  ok(mpnd_peer_add(rank, other.addresses.data(), &peer));
  return peer;
}

/// On a thread of its own, which takes its filter with it when it ends.
void where_no_network_can_start(const std::function<void()>& body) {
  on_threads(1, [&](unsigned) {
    deny(SYS_epoll_create1);
    body();
  });
}

class Plugin : public testing::Test {
 protected:
  void SetUp() override {
    if (!shares_memory()) GTEST_SKIP() << "the plug-in is loaded already";
  }

  static void run_on(const char* transports, unsigned size,
                     const std::function<void(Process&)>& body) {
    run_bare({size}, [&](Process& process) {
      unsetenv("MPND_TRANSPORTS");
      ok(mpnd_setting_set("MPND_TRANSPORTS", transports));
      body(process);
    });
  }
};

TEST_F(Plugin, IsLoadedOnlyIfTheJobMayBeOnSeveralHosts) {
  struct Launch {
    const char* transports;
    uint64_t flags;
    std::vector<std::pair<const char*, const char*>> variables;
    bool loads;
  };
  for (const Launch& launch : std::vector<Launch>{
           {"shm", 0, {}, false},
           {nullptr, MPND_ENDPOINT_LOCAL, {}, false},
           {nullptr,
            0,
            {{"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}},
            false},
           {nullptr, 0, {{"PMI_SIZE", "2"}, {"MPI_LOCALNRANKS", "2"}}, false},
           {nullptr, 0, {{"SLURM_STEP_NUM_NODES", "1"}}, false},
           {"shm,ofi", 0, {{"SLURM_STEP_NUM_NODES", "1"}}, true},
           {nullptr,
            0,
            {{"SLURM_STEP_NUM_NODES", "1"}, {"PMI_SIZE", "2"}, {"MPI_LOCALNRANKS", "1"}},
            true}}) {
    run_on(launch.transports, 1, [&](Process& process) {
      for (const auto& [name, value] : launch.variables) setenv(name, value, 1);
      const Rank rank(process, {.flags = launch.flags});
      equal(has_libfabric(), launch.loads);
    });
  }
}

TEST_F(Plugin, ForTcpAloneIsLoadedByTheFirstCallToOrFromARemotePeer) {
  if (numa::has_fast_nic()) GTEST_SKIP() << "this host has more than TCP";
  run_on(nullptr, 1, [](Process& process) {
    keep_only_loopback();
    const Rank called(process);
    const Rank caller(process);
    called.greet(0);
    int descriptor = -1;
    ok(mpnd_endpoint_descriptor(called, &descriptor));
    holds(!has_libfabric(), "it was loaded for local peers");

    ok(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
    const Rank remote(process);
    const std::jthread relay([&] {
      const uint64_t value = remote.receive(MPND_ANY_PEER, 1);
      remote.send(add(remote, called), 2, value);
    });
    caller.send(add(caller, remote), 1, 77);

    const Payload room(sizeof(uint64_t));
    const mpnd_request request = called.irecv(MPND_ANY_PEER, 2, room);
    while (mpnd_test(called, request, nullptr) == MPND_PENDING) {
      pollfd readable{descriptor, POLLIN, 0};
      if (mpnd_endpoint_arm(called) == MPND_OK)
        equal(poll(&readable, 1, kPatience / kMillisecond), 1);
    }
    equal(*reinterpret_cast<const uint64_t*>(room.data()), 77U);
  });
}

TEST_F(Plugin, ThatCannotStartForItsFirstPeerIsTriedAgain) {
  if (numa::has_fast_nic()) GTEST_SKIP() << "this host has more than TCP";
  run_on(nullptr, 1, [](Process& process) {
    keep_only_loopback();
    const Rank caller(process);
    ok(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
    const Rank remote(process);
    const mpnd_peer peer = add(caller, remote);
    where_no_network_can_start([&] {
      const mpnd_status status = mpnd_send(caller, peer, 1, nullptr, 0);
      holds(status < 0 && status != MPND_ERR_PEER_LOST, "our own failure passed for a lost peer");
    });

    const std::jthread receiver([&] { equal(remote.receive(MPND_ANY_PEER, 1), 77U); });
    caller.send(peer, 1, 77);
  });
}

TEST_F(Plugin, ThatCannotStartForACallerTurnsItAwayAndServesTheNext) {
  if (numa::has_fast_nic()) GTEST_SKIP() << "this host has more than TCP";
  run_on(nullptr, 1, [](Process& process) {
    keep_only_loopback();
    const Rank called(process);
    ok(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
    const Rank remote(process);
    const sockaddr_storage door = net::lifeline_of(Address::parse(called.addresses[0]));
    net::Lifeline first(door.ss_family, kPatience);
    first.call(door);
    const ErrorOutput errors;
    where_no_network_can_start([&] {
      called.progress_until([&] { return first.hear() == nullptr && first.error() != 0; });
    });
    equal(errors.lines_with("cannot start"), 1);

    const std::jthread receiver([&] { equal(called.receive(MPND_ANY_PEER, 1), 77U); });
    remote.send(add(remote, called), 1, 77);
  });
}

TEST_F(Plugin, LeavesTheHostsSignalHandlers) {
  run_on("ofi", 1, [](Process& process) {
    const auto handler = [](int) {};
    constexpr std::array kSignals{SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT};
    for (const int number : kSignals) signal(number, handler);
    const Rank rank(process);
    for (const int number : kSignals) holds(signal(number, SIG_DFL) == +handler, strsignal(number));
  });
}

TEST_F(Plugin, FindsAProviderThatFiProviderHides) {
  run_on("ofi", 2, [](Process& process) {
    setenv("FI_PROVIDER", "millpond", 1);
    const Rank rank(process);
    trade_every_kind(rank, rank.other());
  });
}

TEST_F(Plugin, TakesTheProviderNamedOrSaysWhatThereIs) {
  run_on(nullptr, 2, [](Process& process) {
    mpnd_endpoint endpoint = nullptr;
    ok(mpnd_setting_set("MPND_PROVIDER", "pigeon"));
    is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "tcp on lo");
    ok(mpnd_setting_set("MPND_PROVIDER", "millpond"));
    is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "MPND_PROVIDER");
    ok(mpnd_setting_set("MPND_PROVIDER", "tcp"));
    ok(mpnd_setting_set("MPND_TRANSPORTS", "ofi"));
    const Rank rank(process);
    EXPECT_NE(std::strstr(rank.query(rank.other()).detail, "provider tcp"), nullptr);
    trade_every_kind(rank, rank.other());
  });
}

TEST_F(Plugin, WithNoInterfaceTheDefaultIsSharedMemoryButANamedNetworkFails) {
  run_on(nullptr, 1, [](Process& process) {
    leave_every_network();
    Rank(process).greet(0);
    mpnd_transport_info info{.size = sizeof info};
    ok(mpnd_transport_query(2, &info));
    equal(info.status, MPND_ERR_UNAVAILABLE);
    EXPECT_NE(std::strstr(info.detail, "no network interface is up"), nullptr);
    ok(mpnd_setting_set("MPND_TRANSPORTS", "shm,ofi"));
    mpnd_endpoint endpoint = nullptr;
    is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_UNAVAILABLE, "no network interface is up");
  });
}

#else

TEST(Plugin, IsBuilt) { GTEST_SKIP() << "this build has no ofi plug-in"; }

#endif

}  // namespace
}  // namespace mpnd::test
