// Active messages and their replies.
#include "tests/conformance/rank.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

/// A handler that expects the arguments 0, 1, 2 and so on, each with the pattern of that number.
struct Listener {
  uint64_t heard = 0;
  uint64_t bytes = 0;
  std::function<void(const mpnd_active&)> then;

  void listen(const Rank& rank, uint32_t id) { ok(mpnd_handler_set(rank, id, &hear, this)); }

  static void hear(const mpnd_active* message, void* context) {
    Listener& self = *static_cast<Listener*>(context);
    equal(message->argument, self.heard++);
    equal(reinterpret_cast<uintptr_t>(message->payload) % 8, 0);
    expect_pattern(message->payload, message->length, message->argument);
    self.bytes += message->length;
    if (self.then) self.then(*message);
  }
};

mpnd_status activate(const Rank& rank, mpnd_peer peer, uint32_t id, uint64_t argument,
                     size_t length = 8) {
  const auto payload = Payload::of(argument, length);
  return rank.outcome([&](mpnd_request* request) {
    return mpnd_active_send(rank, peer, id, argument, payload.data(), length, nullptr, request);
  });
}

TEST(ActiveMessages, OfEverySizeRunInTheOrderSentOnAPeerOrOnSelf) {
  for (const unsigned size : {1U, 2U}) {
    run({size}, [](Rank& rank) {
      const mpnd_peer peer = rank.size() - 1 - rank.number();
      Listener listener{.then = [&](const mpnd_active& message) {
        equal(message.peer, peer);
        holds(message.endpoint == rank, "wrong endpoint");
      }};
      listener.listen(rank, MPND_HANDLERS - 1);
      rank.meet();
      std::vector<Payload> payloads;
      mpnd_counter counter{};
      const auto options = with({.counter = &counter});
      uint64_t bytes = 0;
      const auto send = [&](size_t length, Memory memory) {
        const uint64_t number = payloads.size();
        const char* data = payloads.emplace_back(Payload::of(number, length, memory, 3)).data();
        started(rank.insist([&] {
          return mpnd_active_send(rank, peer, MPND_HANDLERS - 1, number, data, length, &options,
                                  nullptr);
        }));
        bytes += length;
      };
      for_each_kind(send);
      if (scale() >= 1) send(MPND_ACTIVE_MAX, Memory::kOrdinary);
      for (size_t length = 0; length < 9000; length += 1 + length / 16) {
        send(length, Memory::kOrdinary);
      }
      rank.progress_until([&] { return listener.heard == payloads.size(); });
      ok(mpnd_wait_counter(rank, &counter, payloads.size(), kPatience));
      equal(counter.failed, 0);
      equal(listener.bytes, bytes);
    });
  }
}

TEST(ActiveMessages, RepliesAreNeverToldToRetryThoughBothSidesFlood) {
  run({2}, [](Rank& rank) {
    const size_t count = scaled(8000);
    const Payload reply(MPND_REPLY_MAX + 1);
    Listener requests{.then = [&](const mpnd_active& message) {
      const size_t length = message.argument % 4 == 0 ? MPND_REPLY_MAX : message.argument % 60;
      write_pattern(reply.data(), length, message.argument);
      refused(mpnd_active_reply(&message, 2, 0, reply.data(), reply.size()));
      ok(mpnd_active_reply(&message, 2, message.argument, reply.data(), length));
      refused(mpnd_active_reply(&message, 2, 0, nullptr, 0));
    }};
    Listener replies{.then = [](const mpnd_active& message) {
      refused(mpnd_active_reply(&message, 1, 0, nullptr, 0));
    }};
    requests.listen(rank, 1);
    replies.listen(rank, 2);
    rank.meet();
    for (uint64_t i = 0; i < count; ++i) {
      started(rank.insist([&] {
        return mpnd_active_send(rank, rank.other(), 1, i, nullptr, 0, nullptr, nullptr);
      }));
    }
    rank.progress_until([&] { return replies.heard == count && requests.heard == count; });
  });
}

TEST(ActiveMessages, MissingHandlerFailsTheSendUntilItIsSet) {
  run({2}, [](Rank& rank) {
    Listener first;
    Listener second;
    for (const size_t length : kLengths) {
      is(activate(rank, rank.other(), 5, 0, length), MPND_ERR_HANDLER);
    }
    for (Listener* listener : {&first, &second}) {
      rank.meet();
      listener->listen(rank, 5);
      rank.meet();
      ok(activate(rank, rank.other(), 5, 0));
      rank.progress_until([&] { return listener->heard == 1; });
    }
    is(activate(rank, rank.other(), 6, 0), MPND_ERR_HANDLER);
  });
}

TEST(ActiveMessages, ReplyToAMissingHandlerIsDroppedWithAWarning) {
  run({2}, [](Rank& rank) {
    const ErrorOutput errors;
    Listener listener{.then = [](const mpnd_active& message) {
      ok(mpnd_active_reply(&message, 77, 0, nullptr, 0));
    }};
    listener.listen(rank, 1);
    rank.meet();
    ok(activate(rank, rank.other(), 1, 0));
    rank.progress_until([&] { return errors.lines_with("77") == 1; });
    rank.greet(rank.other());
  });
}

TEST(ActiveMessages, HandlerMayStartOperationsButNotWait) {
  run({2}, [](Rank& rank) {
    const auto answer = Payload::of(1, 70'000);
    mpnd_request sending = MPND_NO_REQUEST;
    Listener listener{.then = [&](const mpnd_active& message) {
      is(mpnd_recv(rank, message.peer, 9, 0, nullptr, 0, nullptr), MPND_ERR_BUSY);
      sending = rank.isend(message.peer, 1, answer);
    }};
    listener.listen(rank, 1);
    rank.meet();
    ok(activate(rank, rank.other(), 1, 0));
    rank.receive(rank.other(), 1, Payload(answer.size()), 1);
    rank.progress_until([&] { return listener.heard == 1; });
    rank.wait(sending);
  });
}

TEST(ActiveMessages, DeliveredWaitsForThePeerEvenOnceTheHandlerIsKnown) {
  run({2}, [](Rank& rank) {
    Listener listener;
    listener.listen(rank, 1);
    rank.meet();
    if (rank.number() == 0) ok(activate(rank, 1, 1, 0));
    rank.meet();
    rank.barrier();
    mpnd_request request = MPND_NO_REQUEST;
    if (rank.number() == 0) {
      const auto options = with({.flags = MPND_DELIVERED});
      is(mpnd_active_send(rank, 1, 1, 1, nullptr, 0, &options, &request), MPND_PENDING);
      is(mpnd_wait(rank, request, 5 * kMillisecond, nullptr), MPND_ERR_TIMEOUT);
    }
    rank.barrier();
    if (rank.number() == 0) equal(rank.wait(request).operation, MPND_OP_ACTIVE);
    rank.meet();
    equal(rank.total(listener.heard), 2);
  });
}

TEST(ActiveMessages, NumbersAndLengthsPastTheLimitsAreRefused) {
  run({1}, [](Rank& rank) {
    const char byte = 0;
    refused(mpnd_handler_set(rank, MPND_HANDLERS, &Listener::hear, nullptr));
    refused(activate(rank, 0, MPND_HANDLERS, 0));
    refused(mpnd_active_send(rank, 0, 1, 0, &byte, MPND_ACTIVE_MAX + 1, nullptr, nullptr));
    refused(mpnd_active_reply(nullptr, 1, 0, nullptr, 0));
    const mpnd_active invented{.endpoint = rank};
    refused(mpnd_active_reply(&invented, 1, 0, nullptr, 0));
  });
}

}  // namespace
}  // namespace mpnd::test
