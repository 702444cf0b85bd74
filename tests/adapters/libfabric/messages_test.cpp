#include <array>
#include <numeric>

#include "tests/adapters/libfabric/fixture.hpp"

namespace mpnd::test {
namespace {

constexpr uint64_t kLargestTag = UINT64_MAX >> 1;

ssize_t receive_text(const Station& station, std::string& text, uint64_t tag, uintptr_t context,
                     uint64_t ignore = 0, fi_addr_t from = FI_ADDR_UNSPEC) {
  return fi_trecv(station, text.data(), text.size(), nullptr, from, tag, ignore,
                  context_of(context));
}

/// fi_trecvmsg into `parts`.
ssize_t receive_parts(const Station& station, const std::vector<iovec>& parts, uint64_t tag,
                      uintptr_t context, uint64_t flags) {
  const fi_msg_tagged message{parts.data(), nullptr, parts.size(),       FI_ADDR_UNSPEC,
                              tag,          0,       context_of(context)};
  return fi_trecvmsg(station, &message, flags);
}

TEST(ProviderMessages, CompletionsTellAllAboutMessagesOfAnySize) {
  const Pair pair;
  for (const size_t size : {0, 8, 5000, 3 << 20}) {
    std::string sent(size, 0);
    std::iota(sent.begin(), sent.end(), char{1});
    std::string received(size, 0);
    ok(receive_text(pair.b, received, 0, 1, UINT64_MAX, pair.a.address));
    ok(fi_tsenddata(pair.a, sent.data(), size, nullptr, UINT64_MAX, pair.b.address, kLargestTag,
                    context_of(2)));
    const fi_cq_err_entry arrived = pair.next(pair.b);
    EXPECT_EQ(arrived.op_context, context_of(1));
    EXPECT_EQ(arrived.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
    EXPECT_EQ(arrived.len, size);
    EXPECT_EQ(arrived.data, UINT64_MAX);
    EXPECT_EQ(arrived.tag, kLargestTag);
    EXPECT_TRUE(received == sent);
    const fi_cq_err_entry left = pair.next(pair.a);
    EXPECT_EQ(left.op_context, context_of(2));
    EXPECT_EQ(left.flags, FI_TAGGED | FI_SEND);
  }
  EXPECT_EQ(fi_cntr_read(&*pair.a.local), 4);
  EXPECT_EQ(fi_cntr_read(&*pair.b.local), 4);
}

TEST(ProviderMessages, TaggedAndUntaggedNeverMatchEachOther) {
  const Pair pair;
  std::string tagged(3, 0);
  std::string untagged(3, 0);
  ok(receive_text(pair.b, tagged, 0, 1, UINT64_MAX));
  ok(fi_send(pair.a, "one", 3, nullptr, pair.b.address, nullptr));
  pair.say("two", 0);
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(1));
  ok(fi_recv(pair.b, untagged.data(), 3, nullptr, FI_ADDR_UNSPEC, nullptr));
  EXPECT_EQ(pair.next(pair.b).flags, FI_MSG | FI_RECV);
  EXPECT_EQ(untagged + tagged, "onetwo");
  EXPECT_EQ(fi_tinject(pair.a, "", 0, pair.b.address, kLargestTag + 1), -FI_EINVAL);
}

TEST(ProviderMessages, TruncationIsAnErrorEntryInItsPlace) {
  const Pair pair;
  std::array<std::string, 3> texts{"....", "..", "...."};
  for (uintptr_t index = 0; index < texts.size(); ++index) {
    ok(receive_text(pair.b, texts[index], 5, index));
    pair.say("abcd", 5, 70 + index);
  }
  EXPECT_EQ(pair.next(pair.b).err, 0);
  const fi_cq_err_entry cut = pair.next(pair.b);
  EXPECT_EQ(cut.err, FI_ETRUNC);
  EXPECT_EQ(cut.op_context, context_of(1));
  EXPECT_EQ(std::tie(cut.len, cut.olen, cut.tag, cut.data), std::tuple(2, 2, 5, 71));
  EXPECT_STREQ(fi_cq_strerror(&*pair.b.queue, cut.prov_errno, nullptr, nullptr, 0),
               "MPND_ERR_TRUNCATED");
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(2));
  EXPECT_EQ(texts[0] + texts[1] + texts[2], "abcdababcd");
  EXPECT_EQ(fi_cntr_readerr(&*pair.b.local), 1);
}

TEST(ProviderMessages, PeeksFindClaimAndDiscard) {
  const Pair pair;
  const auto peek = [&](uint64_t tag, uintptr_t context, uint64_t flags) {
    ok(receive_parts(pair.b, {}, tag, context, FI_PEEK | flags));
    return pair.next(pair.b);
  };
  EXPECT_EQ(peek(1, 9, 0).err, FI_ENOMSG);
  for (const char* text : {"first", "second", "third", "fourth"}) pair.say(text, 1, 44);
  pair.say("", 2);
  pair.until([&] { return peek(2, 9, 0).err == 0; });

  const fi_cq_err_entry claimed = peek(1, 7, FI_CLAIM);
  EXPECT_EQ(std::tie(claimed.len, claimed.tag, claimed.data), std::tuple(5, 1, 44));
  EXPECT_EQ(peek(1, 9, FI_DISCARD).len, 6);
  EXPECT_EQ(peek(1, 8, FI_CLAIM).len, 5);
  ok(receive_parts(pair.b, {}, 1, 8, FI_CLAIM | FI_DISCARD));
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(8));
  EXPECT_EQ(peek(1, 9, 0).len, 6);

  std::string text(5, 0);
  ok(receive_parts(pair.b, {{&text[3], 2}, {text.data(), 3}}, 1, 7, FI_CLAIM));
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(7));
  EXPECT_EQ(text, "rstfi");
  EXPECT_EQ(receive_parts(pair.b, {}, 1, 7, FI_CLAIM), -FI_EINVAL);
}

TEST(ProviderMessages, CancelTakesBackOnlyTheReceiveWithThatContext) {
  const Pair pair;
  std::string kept(2, 0);
  std::string cancelled(2, 0);
  ok(receive_text(pair.b, cancelled, 1, 1));
  ok(receive_text(pair.b, kept, 1, 2));
  ok(fi_cancel(&pair.b.endpoint->fid, context_of(1)));
  ok(fi_cancel(&pair.b.endpoint->fid, context_of(3)));
  const fi_cq_err_entry entry = pair.next(pair.b);
  EXPECT_EQ(entry.err, FI_ECANCELED);
  EXPECT_EQ(entry.op_context, context_of(1));
  pair.say("hi", 1);
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(2));
  EXPECT_EQ(kept, "hi");
}

TEST(ProviderMessages, MultiReceiveFillsItsBufferAndGivesItBack) {
  const Pair pair;
  const size_t least_free = 16;
  ok(fi_setopt(&pair.b.endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least_free,
               sizeof least_free));
  std::string buffer(32, 0);
  const iovec part{buffer.data(), buffer.size()};
  const fi_msg message{&part, nullptr, 1, FI_ADDR_UNSPEC, context_of(1)};
  ok(fi_recvmsg(pair.b, &message, FI_MULTI_RECV));
  for (const std::string text : {"a", "bb", "ccc"}) {
    ok(fi_send(pair.a, text.data(), text.size(), nullptr, pair.b.address, nullptr));
    const fi_cq_err_entry entry = pair.next(pair.b);
    EXPECT_EQ(entry.flags, FI_MSG | FI_RECV);
    EXPECT_EQ(std::string(static_cast<char*>(entry.buf), entry.len), text);
  }
  const fi_cq_err_entry last = pair.next(pair.b);
  EXPECT_EQ(last.flags, FI_MULTI_RECV);
  EXPECT_EQ(last.op_context, context_of(1));
  EXPECT_EQ(fi_cntr_read(&*pair.b.local), 3);
}

TEST(ProviderMessages, SelectiveCompletionReportsWhatAsksAndCountsAll) {
  const Pair pair({.queue_flags = FI_SELECTIVE_COMPLETION});
  ok(fi_tsend(pair.a, "", 0, nullptr, pair.b.address, 0, context_of(1)));
  pair.say("", 0);
  const fi_msg_tagged message{.addr = pair.b.address, .context = context_of(2)};
  ok(fi_tsendmsg(pair.a, &message, FI_COMPLETION));
  EXPECT_EQ(pair.next(pair.a).op_context, context_of(2));
  EXPECT_TRUE(Pair::is_quiet(pair.a));
  EXPECT_EQ(fi_cntr_read(&*pair.a.local), 3);
}

TEST(ProviderMessages, MatchCompletionWaitsForTheReceiveAndInjectionFreesTheBuffer) {
  const Pair pair;
  ok(receive_parts(pair.b, {}, 9, 9, 0));
  // Behind a message that waits for room, the one under test cannot leave in its call.
  const std::string filler(4000, 0);
  while (fi_tinject(pair.a, filler.data(), filler.size(), pair.b.address, 0) == 0) {
  }
  ok(fi_tsend(pair.a, filler.data(), filler.size(), nullptr, pair.b.address, 9, nullptr));
  std::string text = "gathered";
  const std::array<iovec, 2> parts{{{&text[6], 2}, {text.data(), 6}}};
  const fi_msg_tagged message{parts.data(), nullptr, 2, pair.b.address, 1, 0, context_of(1)};
  ok(fi_tsendmsg(pair.a, &message, FI_INJECT | FI_MATCH_COMPLETE));
  text.assign(8, '.');
  EXPECT_EQ(pair.next(pair.b).op_context, context_of(9));
  EXPECT_EQ(pair.next(pair.a).op_context, nullptr);
  int rounds = 0;
  pair.until([&] { return ++rounds == 1000; });
  EXPECT_TRUE(Pair::is_quiet(pair.a));
  ok(receive_text(pair.b, text, 1, 2));
  EXPECT_EQ(pair.next(pair.a).op_context, context_of(1));
  EXPECT_EQ(pair.next(pair.b).len, 8);
  EXPECT_EQ(text, "edgather");
}

TEST(ProviderMessages, EveryFormatIsReadInBatchesFromAQueueThatGrows) {
  for (const auto& [format, size] : {std::pair{FI_CQ_FORMAT_CONTEXT, sizeof(fi_cq_entry)},
                                     {FI_CQ_FORMAT_MSG, sizeof(fi_cq_msg_entry)},
                                     {FI_CQ_FORMAT_DATA, sizeof(fi_cq_data_entry)},
                                     {FI_CQ_FORMAT_TAGGED, sizeof(fi_cq_tagged_entry)}}) {
    const Pair pair({.format = format});
    constexpr size_t kCount = 1000;
    for (uintptr_t index = 0; index < kCount; ++index) {
      ok(fi_send(pair.a, "", 0, nullptr, pair.b.address, context_of(index)));
    }
    const size_t words = size / sizeof(void*);
    std::vector<void*> entries(kCount * words);
    size_t taken = 0;
    pair.until([&] {
      taken += std::max<ssize_t>(
          0, fi_cq_read(&*pair.a.queue, &entries[taken * words], std::min(kCount - taken, 7UL)));
      return taken == kCount;
    });
    for (size_t index = 0; index < kCount; ++index) {
      ASSERT_EQ(entries[index * words], context_of(index));
    }
  }
}

TEST(ProviderMessages, ClosingDropsOwnReceivesSilentlyAndFailsThoseOfPeers) {
  Pair pair;
  std::string text(1, 0);
  pair.say("x", 0);
  ok(receive_text(pair.b, text, 0, 0));
  EXPECT_EQ(pair.next(pair.b).len, 1);
  ok(receive_text(pair.a, text, 1, 1));
  ok(receive_text(pair.b, text, 1, 2, 0, pair.a.address));
  pair.a.endpoint.reset();
  EXPECT_TRUE(Pair::is_quiet(pair.a));
  EXPECT_EQ(pair.next(pair.b).err, FI_EHOSTUNREACH);
}

}  // namespace
}  // namespace mpnd::test
