// What is the verbs transport's own: what its messages cost the device, and how it fails. Even
// ranks are on rxe0 and odd ones on rxe1.
#include <linux/capability.h>

#include <map>
#include <numeric>

#include "tests/conformance/window.hpp"
#include "tests/lab/lab.hpp"

namespace mpnd::test {
namespace {

class Verbs : public Lab {
 protected:
  void SetUp() override {
    Lab::SetUp();
    setenv("MPND_TRANSPORTS", "verbs", 1);
    setenv("MPND_INTERFACE", "lab0", 1);
    setenv("MILLPOND_TEST_ODD_INTERFACE", "lab1", 1);
  }

  void TearDown() override {
    for (const char* name : {"MPND_TRANSPORTS", "MPND_INTERFACE", "MILLPOND_TEST_ODD_INTERFACE",
                             "MPND_PROVIDER", "FI_UNIVERSE_SIZE"}) {
      unsetenv(name);
    }
    if (!IsSkipped()) network("repair");
  }

  /// See tests/lab/network.
  static void network(const std::string& fault) {
    equal(std::system(("bin/lab_network " + fault).c_str()), 0);
  }
};

/// How much each statistic grows from now on.
class Growth {
 public:
  explicit Growth(const Rank& rank) : rank_(rank) {
    for (size_t index = 0; const char* name = mpnd_statistic_name(index); ++index) {
      before_[name] = rank.statistic(name);
    }
  }
  uint64_t operator[](const char* name) const { return rank_.statistic(name) - before_.at(name); }

 private:
  const Rank& rank_;
  std::map<std::string, uint64_t> before_;
};

void carry(const Rank& rank, const Payload& payload, uint64_t pattern) {
  if (rank.number() == 1) return rank.receive(0, 1, payload, pattern);
  payload.fill(pattern);
  rank.send(1, 1, payload);
}

size_t locked_memory() { return memory_figure("/proc/self/status", "VmPin:"); }

/// Root is exempt from the limit until it gives up its capabilities.
void limit_locked_memory(size_t bytes) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> none{};
  equal(syscall(SYS_capset, &header, none.data()), 0);
  limit(RLIMIT_MEMLOCK, bytes);
}

void expect_no_endpoint(mpnd_status status, std::string_view cause, Where at = Where::current()) {
  mpnd_endpoint endpoint = nullptr;
  is(mpnd_endpoint_open(nullptr, &endpoint), status, cause, at);
}

TEST_F(Verbs, LargePooledMessagesAreNeitherRegisteredNorCopied) {
  run({2}, [](Rank& rank) {
    constexpr size_t kLength = 200 * kKiB;
    constexpr uint64_t kRounds = 10;
    const Payload payload(kLength, Memory::kPooled);
    carry(rank, payload, 0);
    const Growth growth(rank);
    for (uint64_t round = 1; round <= kRounds; ++round) carry(rank, payload, round);
    equal(growth["registrations"], 0);
    equal(growth["bytes_streamed"], 0);
    equal(rank.total(growth["bytes_read_remotely"]), kRounds * kLength);
    equal(growth["packets_sent"], kRounds);
  });
}

TEST_F(Verbs, BurstsOfSmallMessagesShareDoorbellsAndSignals) {
  run({2}, [](Rank& rank) {
    constexpr size_t kWindows = 150;
    std::array<mpnd_request, 64> requests;
    const Payload payload(8, Memory::kPooled);
    carry(rank, payload, 0);
    const Growth growth(rank);
    for (size_t window = 0; window < kWindows; ++window) {
      for (mpnd_request& request : requests) {
        request = rank.number() == 0 ? rank.isend(1, 1, payload) : rank.irecv(0, 1, payload);
      }
      rank.wait_all(requests);
    }
    const uint64_t messages = kWindows * requests.size();
    const uint64_t doorbells = rank.total(growth["doorbells"]);
    const uint64_t signals = rank.total(growth["signalled_posts"]);
    if (rank.number() == 0) {
      std::printf("%zu messages: %zu doorbells, %zu signalled\n", messages, doorbells, signals);
    }
    equal(growth["registrations"], 0);
    holds(signals > 0 && doorbells >= kWindows, "the device counts nothing");
    at_most(doorbells, messages / 8);
    at_most(signals, messages / 32);
  });
}

TEST_F(Verbs, LoneMessagesAskForOneCompletionInThirtyTwo) {
  run({2}, [](Rank& rank) {
    constexpr size_t kRounds = 320;
    rank.greet(rank.other());
    const Growth growth(rank);
    for (size_t round = 0; round < kRounds; ++round) rank.greet(rank.other());
    holds(growth["packets_sent"] >= kRounds, "lone messages shared a packet");
    // The doorbells beyond one a packet are those of credits.
    at_most(growth["doorbells"], kRounds + kRounds / 32);
    at_most(growth["signalled_posts"], (growth["doorbells"] + 31) / 32);
  });
}

TEST_F(Verbs, ReceiveMemoryDoesNotGrowWithPeers) {
  run({8}, [](Rank& rank) {
    rank.greet(rank.number() ^ 1);
    const size_t locked = locked_memory();
    const size_t receiving = rank.statistic("receive_memory");
    holds(receiving > 0 && locked >= receiving, "the kernel has not locked the receive buffers");
    rank.meet();
    for (mpnd_peer mask = 2; mask < rank.size(); ++mask) rank.greet(rank.number() ^ mask);
    equal(rank.statistic("peers_connected"), rank.size() - 1);
    equal(rank.statistic("receive_memory"), receiving);
    equal(locked_memory(), locked);
  });
}

TEST_F(Verbs, IdlePeersDoNotKeepTheStagingThatOthersNeed) {
  run({7}, [](Rank& rank) {
    // Too long to go inline, and too few for any channel to ask for a completion by itself.
    const auto payload = Payload::of(1, 2 * kKiB);
    for (mpnd_peer peer = 1; peer < rank.size(); ++peer) {
      for (int count = 0; count < 28; ++count) {
        if (rank.number() == 0) rank.send(peer, 1, payload);
        if (rank.number() == peer) rank.receive(0, 1, payload, 1);
      }
    }
  });
}

TEST_F(Verbs, ASenderStopsAtItsCreditAndGoesOnWhenThePeerWritesMore) {
  run({2}, [](Rank& rank) {
    constexpr uint64_t kMessages = 400;
    rank.greet(rank.other());
    rank.meet();
    if (rank.number() == 1) {
      rank.barrier();
      for (uint64_t i = 0; i < kMessages; ++i) equal(rank.receive(0, 1), i);
      return;
    }
    std::vector<uint64_t> numbers(kMessages);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Growth growth(rank);
    for (const uint64_t& number : numbers) {
      started(mpnd_isend(rank, 1, 1, &number, sizeof number, nullptr, nullptr));
      mpnd_progress(rank);
    }
    rank.linger();
    at_most(growth["packets_sent"], 128);
    rank.barrier();
    rank.meet();
  });
}

TEST_F(Verbs, AMessageBeyondTheDevicesLimitIsReadInPieces) {
  run({2}, [](Rank& rank) {
    const Payload payload(kMiB + 4097, Memory::kPooled);
    carry(rank, payload, 1);
    equal(rank.total(rank.statistic("bytes_read_remotely")), payload.size());
    equal(rank.statistic("bytes_streamed"), 0);
    if (rank.number() == 1)
      at_most(payload.size() / (32 * kKiB), rank.statistic("signalled_posts"));
  });
}

TEST_F(Verbs, TheChoiceOfDeviceIsExplainedAndAWrongOneNamesTheOthers) {
  run_bare({1}, [](Process& process) {
    ok(mpnd_setting_set("MPND_INTERFACE", "lo"));
    expect_no_endpoint(MPND_ERR_UNAVAILABLE, "has an IP address on lo");
    unsetenv("MPND_INTERFACE");
    ok(mpnd_setting_set("MPND_INTERFACE", nullptr));
    ok(mpnd_setting_set("MPND_DEVICE", "mlx5_0"));
    expect_no_endpoint(MPND_ERR_UNAVAILABLE, "\"mlx5_0\" is no RDMA device; these are: rxe");
    for (const auto& [device, choice] :
         {std::pair("rxe1", "rxe1 port 1 on lab1, named by"), std::pair("", "the nearest")}) {
      ok(mpnd_setting_set("MPND_DEVICE", device));
      const Rank rank(process);
      mpnd_peer peer = 0;
      const Rank other(process);
      ok(mpnd_peer_add(rank, other.addresses.data(), &peer));
      const mpnd_peer_info info = rank.query(peer);
      holds(std::strstr(info.detail, choice) != nullptr, info.detail);
    }
  });
}

TEST_F(Verbs, TooLittleLockedMemoryToOpenIsNamed) {
  run_bare({1}, [](Process&) {
    for (const size_t bytes : {size_t{0}, 64 * kKiB, 2 * kMiB}) {
      limit_locked_memory(bytes);
      expect_no_endpoint(MPND_ERR_LIMIT, "ulimit -l is " + std::to_string(bytes / kKiB));
    }
  });
}

TEST_F(Verbs, WhatCannotBeRegisteredIsCopied) {
  for (const unsigned confined : {0, 1}) {
    run_bare({2}, [&](Process& process) {
      if (process.number() == confined) limit_locked_memory(4 * kMiB);
      const Rank rank(process);
      for (const Memory memory : kMemories) carry(rank, Payload(kMiB, memory), 1);
      equal(rank.total(rank.statistic("bytes_streamed")), 2 * kMiB);
    });
  }
}

TEST_F(Verbs, WithNoKeyLeftTheBytesAreCopied) {
  for (const unsigned confined : {0, 1}) {
    run({2}, [&](Rank& rank) {
      rank.greet(rank.other());
      if (rank.number() == confined) {
        enter_cgroup({{"rdma.max", "rxe" + std::to_string(confined) + " hca_object=0"}});
      }
      for (const Memory memory : kMemories) carry(rank, Payload(kMiB, memory), 1);
      equal(rank.total(rank.statistic("bytes_streamed")), 2 * kMiB);
    });
  }
}

TEST_F(Verbs, APeerThatOnlyTcpReachesIsLostWithinTheTimeOut) {
  const ScopedSetting timeout("MPND_NETWORK_TIMEOUT", "1s");
  network("lose 100");
  run({2}, [](Rank& rank) {
    is(mpnd_send(rank, rank.other(), 1, nullptr, 0), MPND_ERR_PEER_LOST);
    const bool named = std::strstr(rank.query(rank.other()).detail, "MPND_NETWORK_TIMEOUT");
    holds(rank.total(named) > 0, rank.query(rank.other()).detail);
  });
}

TEST_F(Verbs, ClosingWaitsForTheDeviceToRepeatALostPacket) {
  const ScopedSetting later_than_closing_lingers("MPND_VERBS_RESEND", "4s");
  run({2}, [](Rank& rank) {
    rank.greet(rank.other());
    rank.meet();
    if (rank.number() == 1) return equal(rank.receive(0, 1), 7);
    network("lose 100");
    rank.send(1, 1, 7);
    network("repair");
    ok(rank.close());
  });
}

TEST_F(Verbs, ALinkThatFailsEndsTheOperationsOnIt) {
  const ScopedSetting resend("MPND_VERBS_RESEND", "30ms");
  for (const auto& [fault, cause] :
       {std::pair("lose 100", "does not answer"), std::pair("down", "the link is down")}) {
    run({2}, [&](Rank& rank) {
      const Payload payload(kMiB, Memory::kPooled);
      carry(rank, payload, 1);
      rank.meet();
      if (rank.number() == 0) network(fault);
      rank.meet();
      is(rank.number() == 0 ? mpnd_send(rank, 1, 1, payload.data(), kMiB)
                            : mpnd_recv(rank, 0, 1, 0, payload.data(), kMiB, nullptr),
         MPND_ERR_PEER_LOST);
      const mpnd_peer_info info = rank.query(rank.other());
      holds(rank.total(std::strstr(info.detail, cause) != nullptr) > 0, info.detail);
    });
    network("repair");
  }
}

// The conformance suite runs with shorter ones, which are quicker to set up.
TEST_F(Verbs, LibfabricWorksWithItsOwnQueueLengths) {
  if (!std::filesystem::exists("lib/millpond/ofi.so")) GTEST_SKIP() << "ofi is not built";
  setenv("MPND_TRANSPORTS", "ofi", 1);
  setenv("MPND_PROVIDER", "verbs", 1);
  setenv("FI_UNIVERSE_SIZE", "16", 1);  // Or rxm wants a longer completion queue than there is.
  run({2}, [](Rank& rank) {
    trade_every_kind(rank, rank.other());
    holds(rank.statistic("bytes_read_remotely") > 0, "nothing was read");
  });
}

TEST(NoRdmaDevice, AskingForVerbsByNameSaysSo) {
  if (std::filesystem::exists("/sys/class/infiniband")) GTEST_SKIP() << "this host may have one";
  run_bare({1}, [](Process&) {
    ok(mpnd_setting_set("MPND_TRANSPORTS", "verbs"));
    expect_no_endpoint(MPND_ERR_UNAVAILABLE, "no RDMA device");
  });
}

}  // namespace
}  // namespace mpnd::test
