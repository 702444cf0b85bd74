// The C++ layer passes its arguments on, and its objects clean up after themselves.
#include <millpond/millpond.hpp>

#include "tests/conformance/rank.hpp"

namespace mpnd::test {
namespace {

using millpond::bytes_of;

static_assert(std::is_convertible_v<const std::vector<int>&, millpond::ConstBytes>);
static_assert(!std::is_convertible_v<const std::vector<int>&, millpond::Bytes>);
static_assert(!std::is_convertible_v<std::vector<int>, millpond::ConstBytes>);
static_assert(!std::is_convertible_v<std::vector<std::string>&, millpond::ConstBytes>);

/// Runs `body` in two processes, each of which knows the other as peer 0.
void run_pair(void (*body)(millpond::Endpoint&)) {
  run_bare({2}, [&](Process& process) {
    millpond::Endpoint endpoint;
    equal(endpoint.add_peer(process.exchange(endpoint.address())[1 - process.number()]), 0);
    body(endpoint);
    endpoint.send(0, UINT64_MAX, {});
    endpoint.recv({0, UINT64_MAX}, {});
    endpoint.close();
  });
}

void throws(mpnd_status status, const std::function<void()>& call, Where at = Where::current()) {
  try {
    call();
    holds(false, "nothing was thrown", at);
  } catch (const millpond::Error& error) {
    holds(error.status() == status && *error.what() != '\0', error.what(), at);
  }
}

TEST(CppLayer, TaggedCallsCarryRangesAndThrowTheirFailures) {
  run_pair([](millpond::Endpoint& endpoint) {
    const std::vector<int> sent{1, 2, 3};
    std::array<int, 3> got{};
    endpoint.isend(0, 0x15, sent, {.flags = MPND_WITH_DATA, .data = 9}).wait();
    equal(endpoint.recv({0, 0x10, 0xf}, got).data, 9);
    holds(std::ranges::equal(sent, got), "wrong values");

    while (!endpoint.inject(0, 1, sent, 8)) endpoint.progress();
    equal(endpoint.probe({0, 1}).value_or(mpnd_event{}).data, 8);
    const millpond::Claim claim = endpoint.claim({0, 1}).value_or(millpond::Claim{});
    holds(!endpoint.probe({0, 1}, std::chrono::seconds(-1)), "claimed, yet still there");
    millpond::Request cut = endpoint.irecv_claimed(claim, bytes_of(got[0]));
    throws(MPND_ERR_TRUNCATED, [&] { cut.wait(); });
    equal(cut.event().length, sizeof got);

    const std::array<iovec, 2> rotated{{{&got[2], 4}, {got.data(), 8}}};
    endpoint.isendv(0, 2, rotated).wait();
    got = {};
    endpoint.irecvv({0, 2}, rotated).wait();
    holds(std::ranges::equal(sent, got), "wrong segments");
    throws(MPND_ERR_RANGE, [&] { endpoint.send(7, 1, {}); });
    equal(endpoint.peer_info(0).status, MPND_OK);
  });
}

TEST(CppLayer, RequestThatIsDroppedIsCancelledAndOneThatIsDetachedGoesOn) {
  run_pair([](millpond::Endpoint& endpoint) {
    const mpnd_peer self = endpoint.add_peer(endpoint.address());
    std::array<uint64_t, 4> words{0, 0, 0, 42};
    std::array requests{endpoint.irecv({self, 1}, bytes_of(words[0])),
                        endpoint.irecv({self, 2}, {}), endpoint.irecv({self, 3}, {})};
    requests[0] = endpoint.irecv({self, 1}, bytes_of(words[1]));
    holds(!millpond::wait_any(requests, std::chrono::milliseconds(1)), "none has a message");
    holds(!requests[1].test() && requests[1].cancel(), "not cancelled");
    throws(MPND_ERR_CANCELLED, [&] { requests[1].wait(); });
    endpoint.send(self, 3, {});
    holds(millpond::wait_any(requests) == 2 && requests[2].event().tag == 3, "not the third");
    endpoint.send(self, 1, bytes_of(words[3]));
    millpond::wait_all(requests);
    holds(!millpond::wait_any(requests), "none is pending");

    millpond::EventQueue queue;
    mpnd_counter counter{};
    endpoint.irecv_multi({self, 1}, bytes_of(words[2]), 0, {.queue = queue.handle()});
    endpoint.isend(self, 1, bytes_of(words[3]), {.counter = &counter}).detach();
    holds(endpoint.wait(counter, 1), "not counted");
    std::array<mpnd_event, 4> room;
    equal(endpoint.wait(queue, room).front().length, 8);
    holds(words == std::array<uint64_t, 4>{0, 42, 42, 42}, "the wrong receives matched");
  });
}

TEST(CppLayer, TakenBuffersGoBackWhetherOrNotAnyoneLooks) {
  run_pair([](millpond::Endpoint& endpoint) {
    constexpr size_t kLength = 70'000;
    std::vector<millpond::Request> giving;
    for (const uint64_t tag : {1, 2}) {
      millpond::Buffer buffer(kLength);
      write_pattern(buffer.data(), kLength, tag);
      throws(MPND_ERR_RANGE, [&] { endpoint.give(7, tag, std::move(buffer)).wait(); });
      // NOLINTNEXTLINE(bugprone-use-after-move): a give that throws leaves the buffer.
      giving.push_back(endpoint.give(0, tag, std::move(buffer)));
    }
    holds(endpoint.itake({0, 1}).wait_for(millpond::kForever), "nothing came");
    giving.push_back(endpoint.give(0, 3, endpoint.take({0, 2})));
    expect_pattern(endpoint.take({0, 3}).data(), kLength, 2);
    millpond::wait_all(giving);
    while (endpoint.statistic("loaned_bytes") > 0) endpoint.progress(std::chrono::milliseconds(1));
  });
}

TEST(CppLayer, HandlersReplyAndAnExposureEndsWithItsObject) {
  run_pair([](millpond::Endpoint& endpoint) {
    const auto region = millpond::Region::allocate(64);
    millpond::Exposure exposure = endpoint.expose(region);
    millpond::Remote theirs{0, 0, 8};
    const auto tell_key = [&](const mpnd_active& asked) {
      millpond::reply(asked, 2, exposure.key());
    };
    auto hear_key = [&](const mpnd_active& answer) { theirs.key = answer.argument; };
    const auto meet = [&] {
      endpoint.send(0, 1, {});
      endpoint.recv({0, 1}, {});
    };
    endpoint.set_handler(1, tell_key);
    endpoint.set_handler(2, hear_key);
    endpoint.active_send(0, 1, 0).wait();
    while (theirs.key == 0) endpoint.progress(millpond::kForever);

    uint64_t word = 21;
    holds(endpoint.mapped(theirs) == nullptr, "mapped before any access");
    millpond::Request putting = endpoint.put(theirs, bytes_of(word));
    endpoint.fence();
    endpoint.atomic(theirs, {MPND_ADD, MPND_UINT64, 1, &word}).wait();
    endpoint.flush().wait();
    putting.wait();
    endpoint.get(theirs, bytes_of(word)).wait();
    equal(word, 42);
    if (shares_memory()) equal(std::to_integer<int>(*endpoint.mapped(theirs)), 42);
    meet();
    exposure = {};
    meet();
    throws(MPND_ERR_ACCESS, [&] { endpoint.get(theirs, bytes_of(word)).wait(); });
  });
}

}  // namespace
}  // namespace mpnd::test
