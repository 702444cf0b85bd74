#include <malloc.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <functional>
#include <thread>

#include "tests/adapters/libfabric/fixture.hpp"

namespace mpnd::test {
namespace {

TEST(ProviderInfo, GivesWhatWasAskedForAndNoOtherKindOfOperation) {
  const Owned<fi_info> hints = hints_for(FI_TAGGED | FI_SEND);
  hints->tx_attr->op_flags = FI_COMPLETION;
  hints->domain_attr->av_type = FI_AV_MAP;
  const auto info = opened<fi_info>([&](auto out) { return get_info(*hints, out); });
  EXPECT_STREQ(info->fabric_attr->prov_name, "millpond");
  EXPECT_EQ(info->next, nullptr);
  EXPECT_EQ(info->caps, FI_TAGGED | FI_SEND | FI_LOCAL_COMM | FI_REMOTE_COMM);
  EXPECT_EQ(info->tx_attr->op_flags, FI_COMPLETION);
  EXPECT_EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
  EXPECT_EQ(info->domain_attr->av_type, FI_AV_MAP);
  EXPECT_TRUE(opened<fi_info>([&](auto out) { return get_info(*info, out); }));
}

TEST(ProviderInfo, HintsThatCannotBeMetGiveNoData) {
  const std::function<void(fi_info&)> wishes[] = {
      [](fi_info& hints) { hints.caps = FI_MSG | FI_HMEM; },
      [](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IN; },
      [](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; },
      [](fi_info& hints) { hints.ep_attr->mem_tag_format = UINT64_MAX; },
      [](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_RMA_WAW; },
      [](fi_info& hints) { hints.tx_attr->inject_size = 1 << 20; },
      [](fi_info& hints) { hints.domain_attr->mr_mode = FI_MR_BASIC; },
      [](fi_info& hints) { hints.domain_attr->max_ep_tx_ctx = 2; }};
  for (const auto& wish : wishes) {
    const Owned<fi_info> hints = hints_for();
    wish(*hints);
    fi_info* info = nullptr;
    EXPECT_EQ(get_info(*hints, &info), -FI_ENODATA) << &wish - wishes;
  }
}

TEST(ProviderObjects, MisuseIsRefusedByName) {
  const Pair pair;
  fid_ep* other = nullptr;
  EXPECT_EQ(fi_scalable_ep(&*pair.domain, &*pair.info, &other, nullptr), -FI_ENOSYS);
  EXPECT_EQ(fi_connect(pair.a, nullptr, nullptr, 0), -FI_ENOSYS);
  EXPECT_EQ(fi_close(&pair.domain->fid), -FI_EBUSY);
  EXPECT_EQ(fi_close(&pair.a.queue->fid), -FI_EBUSY);
  EXPECT_EQ(fi_inject(pair.a, "", 0, 77), -FI_EINVAL);
  EXPECT_EQ(fi_inject(pair.a, "", 5000, pair.b.address), -FI_EMSGSIZE);
  EXPECT_EQ(fi_send(pair.a, nullptr, 1, nullptr, pair.b.address, nullptr), -FI_EINVAL);
  const fi_msg message{.addr = pair.b.address};
  EXPECT_EQ(fi_sendmsg(pair.a, &message, FI_FENCE), -FI_EBADFLAGS);
  EXPECT_EQ(fi_sendmsg(pair.a, nullptr, 0), -FI_EINVAL);

  const auto idle =
      opened<fid_ep>([&](auto out) { return fi_endpoint(&*pair.domain, &*pair.info, out, {}); });
  EXPECT_EQ(fi_enable(&*idle), -FI_ENOAV);
  EXPECT_EQ(fi_inject(&*idle, "", 0, pair.b.address), -FI_EOPBADSTATE);
  EXPECT_TRUE(Pair::is_quiet(pair.a));
}

TEST(ProviderObjects, EndpointThatCannotOpenSaysWhy) {
  const Pair pair;
  setenv("MPND_SPIN", "soon", 1);
  testing::internal::CaptureStderr();
  fid_ep* endpoint = nullptr;
  EXPECT_EQ(fi_endpoint(&*pair.domain, &*pair.info, &endpoint, nullptr), -FI_EINVAL);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("MPND_SPIN"), std::string::npos);
  unsetenv("MPND_SPIN");
}

TEST(ProviderAddresses, DamagedOnesAreRefusedAndRemovedIndicesAreReused) {
  const Pair pair;
  std::array<mpnd_address, 2> names{};
  size_t size = sizeof(mpnd_address);
  ok(fi_av_lookup(&*pair.addresses, pair.a.address, &names[1], &size));
  pair.say("", 0);
  fi_addr_t index = pair.b.address;
  ok(fi_av_remove(&*pair.addresses, &index, 1, 0));
  EXPECT_EQ(fi_tinject(pair.a, "", 0, index, 0), -FI_EINVAL);

  std::array<fi_addr_t, 2> indices{};
  std::array<int, 2> errors{};
  EXPECT_EQ(fi_av_insert(&*pair.addresses, &names, 2, indices.data(), FI_SYNC_ERR, &errors), 1);
  EXPECT_EQ(indices, (std::array{FI_ADDR_NOTAVAIL, index}));
  EXPECT_EQ(errors, (std::array{FI_EINVAL, 0}));
  ok(fi_trecv(pair.a, nullptr, 0, nullptr, index, 0, 0, context_of(1)));
  pair.say("", 0);  // The index now names `a` itself.
  EXPECT_EQ(pair.next(pair.a).op_context, context_of(1));
}

/// Has `b` greet `a` and close, and `a` learn of the loss.
void greet_and_close(Pair& pair) {
  ok(fi_trecv(pair.a, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
  pair.until([&] { return fi_tinject(pair.b, "", 0, pair.a.address, 0) == 0; });
  EXPECT_EQ(pair.next(pair.a).err, 0);
  ok(fi_trecv(pair.a, nullptr, 0, nullptr, pair.b.address, 0, 0, nullptr));
  pair.b.endpoint.reset();
  EXPECT_EQ(pair.next(pair.a).err, FI_EHOSTUNREACH);
}

TEST(ProviderAddresses, RemovingALostPeerFreesIt) {
  Pair pair;
  const auto heap_after = [&](int peers) {
    for (int each = 0; each < peers; ++each) {
      greet_and_close(pair);
      ok(fi_av_remove(&*pair.addresses, &pair.b.address, 1, 0));
      pair.open(pair.b, {});
    }
    return mallinfo2().uordblks;
  };
  constexpr int kPeers = 32;
  const size_t before = heap_after(kPeers);
  if (before == 0) GTEST_SKIP() << "a sanitizer's heap cannot be measured";
  EXPECT_LT(heap_after(kPeers), before + kPeers * 256);  // One that is kept takes about 1 KiB.
}

TEST(ProviderAddresses, ASecondIndexOfALostPeerNeverComesToNameAnother) {
  Pair pair;
  mpnd_address name;
  size_t size = sizeof name;
  ok(fi_av_lookup(&*pair.addresses, pair.b.address, &name, &size));
  fi_addr_t second = FI_ADDR_NOTAVAIL;
  ok(fi_av_insert(&*pair.addresses, &name, 1, &second, 0, nullptr));
  greet_and_close(pair);
  EXPECT_EQ(fi_tinject(pair.a, "", 0, second, 0), -FI_EHOSTUNREACH);

  ok(fi_av_remove(&*pair.addresses, &pair.b.address, 1, 0));
  pair.open(pair.b, {});
  pair.say("", 0);
  EXPECT_EQ(fi_tinject(pair.a, "", 0, second, 0), -FI_EHOSTUNREACH);
}

TEST(ProviderWaiting, TimeOutsAndSignalsEndAWait) {
  const Pair pair({.threading = FI_THREAD_SAFE});
  fi_cq_tagged_entry entry;
  EXPECT_EQ(fi_cq_sread(&*pair.a.queue, &entry, 1, nullptr, 2), -FI_EAGAIN);
  EXPECT_EQ(fi_cntr_wait(&*pair.a.local, 1, 2), -FI_ETIMEDOUT);
  const std::jthread other([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    fi_cq_signal(&*pair.a.queue);
    fi_cntr_add(&*pair.a.local, 3);
  });
  EXPECT_EQ(fi_cq_sread(&*pair.a.queue, &entry, 1, nullptr, -1), -FI_EAGAIN);
  EXPECT_EQ(fi_cntr_wait(&*pair.a.local, 3, -1), 0);
}

TEST(ProviderWaiting, AMessageWakesASleeper) {
  const Pair sleeper;
  const Pair waker;
  mpnd_address name;
  size_t size = sizeof name;
  ok(fi_av_lookup(&*sleeper.addresses, sleeper.a.address, &name, &size));
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  ok(fi_av_insert(&*waker.addresses, &name, 1, &address, 0, nullptr));

  constexpr int kRounds = 8;
  const auto time_of = [&](auto wait) {
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) {
      ok(fi_trecv(sleeper.a, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
      const std::jthread other([&](const std::stop_token& woken) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        waker.until([&] { return fi_tinject(waker.a, "", 0, address, 0) == 0; });
        waker.until([&] { return woken.stop_requested(); });
      });
      wait(round);
    }
    return std::chrono::steady_clock::now() - start;
  };
  // A sleeper that nothing wakes still looks once a second.
  constexpr std::chrono::seconds kLimit{kRounds - 2};
  fi_cq_tagged_entry entry;
  EXPECT_LT(time_of([&](int) { ok(fi_cq_sread(&*sleeper.a.queue, &entry, 1, nullptr, -1)); }),
            kLimit);
  EXPECT_LT(
      time_of([&](int round) { ok(fi_cntr_wait(&*sleeper.a.local, kRounds + round + 1, -1)); }),
      kLimit);
}

TEST(ProviderWaiting, DescriptorBecomesReadableWhenAMessageComes) {
  const Pair pair;
  pollfd watched{-1, POLLIN, 0};
  fid* queue = &pair.b.queue->fid;
  ok(fi_control(queue, FI_GETWAIT, &watched.fd));
  ok(fi_trecv(pair.b, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
  pair.until([&] { return fi_trywait(&*pair.fabric, &queue, 1) == 0; });
  EXPECT_EQ(poll(&watched, 1, 0), 0);
  pair.say("", 0);
  EXPECT_EQ(poll(&watched, 1, 20'000), 1);
  pair.until([&] { return fi_cntr_read(&*pair.b.local) == 1; });
  EXPECT_EQ(fi_trywait(&*pair.fabric, &queue, 1), -FI_EAGAIN);
}

TEST(ProviderWaiting, EventQueueGivesBackWhatWasWritten) {
  const Pair pair;
  fi_eq_attr attributes{.flags = FI_WRITE, .wait_obj = FI_WAIT_UNSPEC};
  const auto queue =
      opened<fid_eq>([&](auto out) { return fi_eq_open(&*pair.fabric, &attributes, out, {}); });
  fi_eq_entry entry{.data = 5};
  ok(fi_eq_write(&*queue, FI_NOTIFY, &entry, sizeof entry, 0));
  entry = {};
  uint32_t kind = 1;
  EXPECT_EQ(fi_eq_read(&*queue, &kind, &entry, 1, 0), -FI_ETOOSMALL);
  EXPECT_EQ(fi_eq_sread(&*queue, &kind, &entry, sizeof entry, -1, 0), sizeof entry);
  EXPECT_EQ(std::tie(kind, entry.data), std::tuple(FI_NOTIFY, 5));
  EXPECT_EQ(fi_eq_read(&*queue, &kind, &entry, sizeof entry, 0), -FI_EAGAIN);
}

TEST(ProviderThreads, EachCompletionReachesExactlyOneOfSeveralReaders) {
  const Pair pair({.threading = FI_THREAD_SAFE});
  constexpr uint64_t kThreads = 3;
  constexpr uint64_t kEach = 300;
  std::vector<uint64_t> received(kThreads * kEach);
  std::vector<std::atomic<int>> completions(received.size());
  {
    std::vector<std::jthread> threads(kThreads);
    for (uint64_t thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (uint64_t tag = thread * kEach; tag < (thread + 1) * kEach; ++tag) {
          ok(fi_trecv(pair.b, &received[tag], 8, nullptr, pair.a.address, tag, 0, context_of(tag)));
          pair.until([&] { return fi_tinject(pair.a, &tag, 8, pair.b.address, tag) == 0; });
          fi_cq_tagged_entry entry;
          ASSERT_EQ(fi_cq_sread(&*pair.b.queue, &entry, 1, nullptr, 20'000), 1);
          EXPECT_EQ(received[entry.tag], entry.tag);
          ++completions[reinterpret_cast<uintptr_t>(entry.op_context)];
        }
      });
    }
  }
  for (const std::atomic<int>& count : completions) ASSERT_EQ(count, 1);
}

}  // namespace
}  // namespace mpnd::test
