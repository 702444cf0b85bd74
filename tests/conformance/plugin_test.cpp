// When the ofi plug-in is loaded, and what it chooses. These need a process that has not loaded it.
#include "tests/conformance/confinement.hpp"
#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

#ifdef MILLPOND_TEST_OFI

bool has_libfabric() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libfabric") !=
         std::string::npos;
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
    if (unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
      Process::skip("this user cannot make a network namespace");
    }
    unsetenv("MPND_INTERFACE");
    ok(mpnd_setting_set("MPND_INTERFACE", nullptr));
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
