// Bad handles, arguments, addresses, settings and job keys get a named error, and cost no message.
#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

/// Calls everything that names a peer, and expects `status` of each.
void expect_of_peer_calls(mpnd_endpoint endpoint, mpnd_peer peer, mpnd_status status,
                          std::string_view cause) {
  uint64_t word = 0;
  const iovec segment{&word, sizeof word};
  const mpnd_update add{MPND_ADD, MPND_UINT64, 1, &word};
  const auto told = with({.callback = [](const mpnd_event*) { holds(false, "it completed"); }});
  void* buffer = pooled_pattern(8, 1);
  void* base = nullptr;
  mpnd_peer_info info{.size = sizeof info};
  const auto fails = [&](mpnd_status got, Where at = Where::current()) {
    is(got, status, cause, at);
  };
  fails(mpnd_peer_query(endpoint, peer, &info));
  fails(mpnd_send(endpoint, peer, 1, &word, 8));
  fails(mpnd_recv(endpoint, peer, 1, 0, &word, 8, nullptr));
  fails(mpnd_isend(endpoint, peer, 1, &word, 8, &told, nullptr));
  fails(mpnd_irecv(endpoint, peer, 1, 0, &word, 8, &told, nullptr));
  fails(mpnd_isendv(endpoint, peer, 1, &segment, 1, &told, nullptr));
  fails(mpnd_irecvv(endpoint, peer, 1, 0, &segment, 1, &told, nullptr));
  fails(mpnd_inject(endpoint, peer, 1, &word, 8, nullptr));
  fails(mpnd_irecv_multi(endpoint, peer, 1, 0, &word, 8, 0, &told, nullptr));
  fails(mpnd_probe(endpoint, peer, 1, 0, 0, nullptr, nullptr));
  fails(mpnd_give(endpoint, peer, 1, buffer, 8, &told, nullptr));
  fails(mpnd_take(endpoint, peer, 1, 0, &told, nullptr));
  fails(mpnd_active_send(endpoint, peer, 1, 0, &word, 8, &told, nullptr));
  fails(mpnd_put(endpoint, peer, 1, 0, &word, 8, &told, nullptr));
  fails(mpnd_get(endpoint, peer, 1, 0, &word, 8, &told, nullptr));
  fails(mpnd_atomic(endpoint, peer, 1, 0, &add, &told, nullptr));
  fails(mpnd_fence(endpoint, peer));
  fails(mpnd_flush(endpoint, peer, &told, nullptr));
  fails(mpnd_mapped(endpoint, peer, 1, &base));
  ok(mpnd_buffer_put(buffer));
}

TEST(BadInput, NullStaleOrInventedEndpointIsNamedByEveryCall) {
  run({1}, [](Rank& rank) {
    const Queue queue(8);
    mpnd_region region = nullptr;
    ok(mpnd_region_alloc(64, &region));
    mpnd_endpoint stale = nullptr;
    mpnd_endpoint successor = nullptr;
    ok(mpnd_endpoint_open(nullptr, &stale));
    ok(mpnd_endpoint_close(stale));
    ok(mpnd_endpoint_open(nullptr, &successor));
    uint64_t word = 0;
    for (mpnd_endpoint bad : {mpnd_endpoint{}, stale, reinterpret_cast<mpnd_endpoint>(&word),
                              reinterpret_cast<mpnd_endpoint>(region)}) {
      expect_of_peer_calls(bad, 0, MPND_ERR_HANDLE, "endpoint");
      const auto fails = [](int got, Where at = Where::current()) {
        is(static_cast<mpnd_status>(got), MPND_ERR_HANDLE, "endpoint", at);
      };
      mpnd_address address = rank.addresses[0];
      mpnd_peer peer = 0;
      mpnd_request request = 1;
      mpnd_event event;
      const mpnd_counter counter{};
      size_t count = 0;
      int descriptor = -1;
      fails(mpnd_endpoint_address(bad, &address));
      fails(mpnd_peer_add(bad, &address, &peer));
      fails(mpnd_progress(bad));
      fails(mpnd_progress_wait(bad, 0));
      fails(mpnd_endpoint_descriptor(bad, &descriptor));
      fails(mpnd_endpoint_arm(bad));
      fails(mpnd_endpoint_statistic(bad, "sleeps", &word));
      fails(mpnd_test(bad, request, nullptr));
      fails(mpnd_wait(bad, request, 0, nullptr));
      fails(mpnd_wait_any(bad, 1, &request, 0, &count, nullptr));
      fails(mpnd_wait_all(bad, 1, &request, 0, nullptr));
      fails(mpnd_wait_queue(bad, queue, 0, 1, &event, &count));
      fails(mpnd_wait_counter(bad, &counter, 1, 0));
      fails(mpnd_cancel(bad, request));
      fails(mpnd_irecv_claimed(bad, 1, &word, 8, nullptr, nullptr));
      fails(mpnd_release(bad, &word));
      fails(mpnd_handler_set(bad, 1, [](const mpnd_active*, void*) {}, nullptr));
      fails(mpnd_expose(bad, region, nullptr, &word));
      fails(mpnd_withdraw(bad, 1));
      fails(mpnd_endpoint_close(bad));
    }
    ok(mpnd_endpoint_close(successor));
    ok(mpnd_region_release(region));
  });
}

TEST(BadInput, UnknownPeerIsNamedByEveryCall) {
  run({2}, [](Rank& rank) {
    rank.send(rank.other(), 1, 42);
    for (const mpnd_peer peer : {2U, 1'000'000U, MPND_ANY_PEER - 1}) {
      expect_of_peer_calls(rank, peer, MPND_ERR_RANGE, "peer");
    }
    refused(mpnd_send(rank, MPND_ANY_PEER, 1, nullptr, 0));
    equal(rank.receive(rank.other(), 1), 42);
  });
}

TEST(BadInput, InventedRequestsAndThoseOfAnotherEndpointAreRefused) {
  run_bare({1}, [](Process& process) {
    const Rank rank(process);
    const Rank other(process);
    const Payload into(8);
    const mpnd_request real = rank.irecv(0, 1, into);
    for (mpnd_request bad : {mpnd_request{1}, real + 1, ~real, other.irecv(0, 1, into)}) {
      size_t index = 0;
      is(mpnd_test(rank, bad, nullptr), MPND_ERR_HANDLE, "request");
      is(mpnd_wait(rank, bad, MPND_FOREVER, nullptr), MPND_ERR_HANDLE, "request");
      is(mpnd_wait_any(rank, 1, &bad, MPND_FOREVER, &index, nullptr), MPND_ERR_HANDLE);
      is(mpnd_cancel(rank, bad), MPND_ERR_HANDLE);
      is(mpnd_irecv_claimed(rank, bad, into.data(), 8, nullptr, nullptr), MPND_ERR_HANDLE);
      is(mpnd_wait_all(rank, 1, &bad, MPND_FOREVER, nullptr), MPND_ERR_HANDLE);
    }
    is(mpnd_irecv_claimed(rank, real, into.data(), 8, nullptr, nullptr), MPND_ERR_HANDLE);
    rank.send(0, 1);
    rank.wait(real);
  });
}

TEST(BadInput, NullPointersAndImpossibleOptionsStartNothing) {
  run({2}, [](Rank& rank) {
    const mpnd_peer peer = rank.other();
    rank.send(peer, 1, 42);
    rank.probe(peer, 1);
    uint64_t word = 0;
    mpnd_peer added = 0;
    size_t count = 0;
    const iovec null_segment{nullptr, 8};
    const std::array<iovec, 2> overflowing{{{&word, SIZE_MAX}, {&word, 2}}};
    const auto fails = [](mpnd_status got, Where at = Where::current()) {
      is(got, MPND_ERR_ARGUMENT, {}, at);
    };
    fails(mpnd_endpoint_open(nullptr, nullptr));
    fails(mpnd_endpoint_address(rank, nullptr));
    fails(mpnd_peer_add(rank, nullptr, &added));
    fails(mpnd_peer_add(rank, rank.addresses.data(), nullptr));
    fails(mpnd_peer_query(rank, peer, nullptr));
    fails(mpnd_endpoint_descriptor(rank, nullptr));
    fails(mpnd_endpoint_statistic(rank, nullptr, &word));
    fails(mpnd_endpoint_statistic(rank, "sleeps", nullptr));
    fails(mpnd_transport_query(0, nullptr));
    fails(mpnd_send(rank, peer, 1, nullptr, 8));
    fails(mpnd_isend(rank, peer, 1, nullptr, kMiB, nullptr, nullptr));
    fails(mpnd_inject(rank, peer, 1, nullptr, 8, nullptr));
    fails(mpnd_recv(rank, peer, 1, 0, nullptr, 8, nullptr));
    fails(mpnd_irecv(rank, peer, 1, 0, nullptr, 8, nullptr, nullptr));
    fails(mpnd_isendv(rank, peer, 1, nullptr, 1, nullptr, nullptr));
    fails(mpnd_isendv(rank, peer, 1, &null_segment, 1, nullptr, nullptr));
    fails(mpnd_irecvv(rank, peer, 1, 0, &null_segment, 1, nullptr, nullptr));
    fails(mpnd_active_send(rank, peer, 1, 0, nullptr, 8, nullptr, nullptr));
    fails(mpnd_put(rank, peer, 1, 0, nullptr, 8, nullptr, nullptr));
    fails(mpnd_get(rank, peer, 1, 0, nullptr, 8, nullptr, nullptr));
    fails(mpnd_wait_any(rank, 1, nullptr, 0, &count, nullptr));
    fails(mpnd_wait_all(rank, 1, nullptr, 0, nullptr));
    fails(mpnd_wait_counter(rank, nullptr, 1, 0));
    refused(mpnd_isendv(rank, peer, 1, overflowing.data(), 2, nullptr, nullptr));
    refused(mpnd_endpoint_statistic(rank, "naps", &word));
    is(mpnd_expose(rank, nullptr, nullptr, &word), MPND_ERR_HANDLE);

    for (const mpnd_options& options : {mpnd_options{}, with({.flags = uint64_t{1} << 40}),
                                        with({.queue = reinterpret_cast<mpnd_queue>(&word)})}) {
      refused(mpnd_isend(rank, peer, 1, &word, 8, &options, nullptr));
      refused(mpnd_irecv(rank, peer, 1, 0, &word, 8, &options, nullptr));
    }
    for (const mpnd_endpoint_attr& attr :
         {mpnd_endpoint_attr{}, {sizeof(mpnd_endpoint_attr), 1 << 20}}) {
      mpnd_endpoint endpoint = nullptr;
      fails(mpnd_endpoint_open(&attr, &endpoint));
    }
    rank.send(peer, 1, 43);
    equal(rank.receive(peer, 1), 42);
    equal(rank.receive(peer, 1), 43);
  });
}

TEST(BadInput, AddressWithAnyByteDamagedIsRefusedAndTakesNoNumber) {
  run({2}, [](Rank& rank) {
    const mpnd_address& good = rank.addresses[rank.other()];
    mpnd_peer peer = 0;
    for (const mpnd_address& junk : {mpnd_address{}, {"tcp://localhost:1"}}) {
      is(mpnd_peer_add(rank, &junk, &peer), MPND_ERR_ADDRESS, "address");
    }
    for (size_t index = 0; index < sizeof good; ++index) {
      mpnd_address damaged = good;
      damaged.bytes[index] ^= 1 << index % 8;
      is(mpnd_address_check(&damaged), MPND_ERR_ADDRESS, "address");
      is(mpnd_peer_add(rank, &damaged, &peer), MPND_ERR_ADDRESS, "address");
    }
    ok(mpnd_address_check(&good));
    ok(mpnd_peer_add(rank, &good, &peer));
    equal(peer, rank.other());
    refused(mpnd_send(rank, 2, 1, nullptr, 0));
    rank.greet(peer);
  });
}

TEST(BadInput, AddressOfAClosedEndpointFailsOnFirstUse) {
  run_bare({1}, [](Process& process) {
    const Rank rank(process);
    const mpnd_address gone = Rank(process).addresses[0];
    mpnd_peer peer = 0;
    ok(mpnd_peer_add(rank, &gone, &peer));
    const auto options = with({.flags = MPND_DELIVERED});
    is(rank.outcome(
           [&](auto* out) { return mpnd_isend(rank, peer, 1, nullptr, 0, &options, out); }),
       MPND_ERR_PEER_LOST);
  });
}

TEST(BadInput, BadSettingFailsOpeningAndNamesItselfAndItsValue) {
  run_bare({1}, [](Process& process) {
    ok(mpnd_setting_set("MPND_TRANSPORTS", nullptr));
    for (const auto& [name, value] : {std::pair{"MPND_UNEXPECTED_MAX", "4XB"},
                                      {"MPND_REQUESTS_MAX", "3"},
                                      {"MPND_SPIN", "-1us"},
                                      {"MPND_TRANSPORTS", "pigeon"}}) {
      setenv(name, value, 1);
      mpnd_endpoint endpoint = nullptr;
      is(mpnd_endpoint_open(nullptr, &endpoint), MPND_ERR_SETTING,
         std::string(name) + "=\"" + value);
      unsetenv(name);
    }
    ok(mpnd_setting_set("MPND_TRANSPORTS", transport()));
    Rank(process).greet(0);
  });
}

TEST(JobKey, StrangerIsRefusedAndTheJobGoesOn) {
  for (const char* strangers_key : {"", "secre", "secret2"}) {
    const ScopedSetting key("MPND_JOB_KEY", "secret");
    run_bare({3}, [&](Process& process) {
      if (process.number() == 2) ok(mpnd_setting_set("MPND_JOB_KEY", nullptr));
      const std::array<const char*, 3> keys{nullptr, "secret", strangers_key};
      const Rank rank(process, {.job_key = keys[process.number()]});
      if (rank.number() == 2) {
        const auto options = with({.flags = MPND_DELIVERED});
        is(rank.outcome([&](auto* out) { return mpnd_isend(rank, 0, 1, "x", 1, &options, out); }),
           MPND_ERR_ACCESS);
        EXPECT_NE(std::strstr(rank.query(0).detail, "MPND_JOB_KEY"), nullptr);
      }
      rank.meet();
      if (rank.number() == 2) return;
      trade_every_kind(rank, rank.other());
      is(mpnd_probe(rank, MPND_ANY_PEER, 0, MPND_ANY_TAG, 0, nullptr, nullptr), MPND_ERR_TIMEOUT);
    });
  }
}

TEST(Queries, StatisticsAndTransportsCanBeListed) {
  run({1}, [](Rank& rank) {
    size_t index = 0;
    for (; mpnd_statistic_name(index) != nullptr; ++index) {
      const char* name = mpnd_statistic_name(index);
      if (name != std::string_view("receive_memory")) equal(rank.statistic(name), 0);
    }
    holds(index > 0, "no statistic");
    bool usable = false;
    mpnd_transport_info info{.size = sizeof info};
    for (index = 0; mpnd_transport_query(index, &info) == MPND_OK; ++index) {
      usable |= info.name == std::string_view(transport()) && info.status == MPND_OK;
    }
    is(mpnd_transport_query(index, &info), MPND_ERR_RANGE);
    holds(usable, "the transport under test is not listed as usable");
  });
}

}  // namespace
}  // namespace mpnd::test
