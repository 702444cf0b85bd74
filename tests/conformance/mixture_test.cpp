// Every protocol at once, between all ranks, with stalls at random moments.
#include <deque>

#include "tests/conformance/window.hpp"

namespace mpnd::test {
namespace {

/// One round. Every rank draws the same steps, and plays its own part in each.
class Mixture {
 public:
  static constexpr uint32_t kHandler = 1;
  static constexpr size_t kSteps = 120;
  static constexpr size_t kLongest = 128 * kKiB;

  Mixture(const Rank& rank, const Window& window, uint64_t round)
      : rank_(rank), window_(window), script_(round), whim_(round * 64 + rank.number()) {
    ok(mpnd_handler_set(rank, kHandler, &handle, this));
    rank.meet();
    for (uint64_t number = 0; number < kSteps; ++number) {
      const Step step{.number = number,
                      .from = static_cast<mpnd_peer>(script_() % rank.size()),
                      .to = static_cast<mpnd_peer>(script_() % rank.size()),
                      .length = script_() % (kLongest >> script_() % 16),
                      .kind = script_() % 8};
      if (step.from == rank.number()) initiate(step);
      if (step.to == rank.number() && step.kind < kActive) receive(step);
      if (step.to == rank.number() && step.kind == kActive) ++due_;
      if (whim_() % 4 == 0) mpnd_progress(rank);
      if (whim_() % 64 == 0) std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
    rank.progress_until([&] { return due_ == 0; });
    rank.meet();
    for (const Step& put : puts_) {
      const Payload back(put.length);
      ok(window.get(put.to, put.number * kLongest, back.data(), put.length));
      back.expect(put.number);
    }
  }

 private:
  enum Kind { kPlain, kSynchronous, kMore, kInject, kGive, kGather, kActive, kPut };

  struct Step {
    uint64_t number;
    mpnd_peer from;
    mpnd_peer to;
    size_t length;
    uint64_t kind;
  };

  struct Operation {
    Mixture& mixture;
    Step step;
    Payload memory;
    bool taking = false;
  };

  static void handle(const mpnd_active* message, void* context) {
    expect_pattern(message->payload, message->length, message->argument);
    --static_cast<Mixture*>(context)->due_;
  }

  static void complete(const mpnd_event* event) {
    const auto& [mixture, step, memory, taking] = *static_cast<Operation*>(event->context);
    const size_t kept = taking ? step.length : memory.size();
    is(status_of(*event), kept < step.length ? MPND_ERR_TRUNCATED : MPND_OK);
    if (event->operation == MPND_OP_RECEIVE) {
      equal(event->length, step.length);
      expect_pattern(taking ? event->buffer : memory.data(), kept, step.number);
      if (taking) ok(mpnd_release(mixture.rank_, event->buffer));
    }
    memory.fill(0);  // Whoever still reads it will get wrong bytes.
    --mixture.due_;
  }

  Operation& begin(const Step& step, size_t size) {
    ++due_;
    return operations_.emplace_back(Operation{*this, step, Payload(size, kMemories[whim_() % 2])});
  }

  void initiate(const Step& step) {
    const auto [number, from, to, length, kind] = step;
    Operation& operation = begin(step, length);
    operation.memory.fill(number);
    char* const data = operation.memory.data();
    const std::array<iovec, 2> halves{{{data, length / 2}, {data + length / 2, (length + 1) / 2}}};
    const uint64_t flags = kind == kSynchronous ? MPND_SYNCHRONOUS : kind == kMore ? MPND_MORE : 0;
    const auto options = with({.flags = flags, .context = &operation, .callback = &complete});
    const uint64_t tag = number % 3;
    if (kind == kInject && mpnd_inject(rank_, to, tag, data, length, nullptr) == MPND_OK) {
      --due_;
    } else if (kind == kGive) {
      started(mpnd_give(rank_, to, tag, pooled_pattern(length, number), length, &options, nullptr));
    } else if (kind == kGather) {
      started(mpnd_isendv(rank_, to, tag, halves.data(), halves.size(), &options, nullptr));
    } else if (kind == kActive) {
      started(mpnd_active_send(rank_, to, kHandler, number, data, length, &options, nullptr));
    } else if (kind == kPut) {
      puts_.push_back(step);
      started(mpnd_put(rank_, to, window_.keys[to], number * kLongest, data, length, &options,
                       nullptr));
      if (number % 2 == 0) ok(mpnd_fence(rank_, to));
    } else {
      started(mpnd_isend(rank_, to, tag, data, length, &options, nullptr));
    }
  }

  void receive(const Step& step) {
    Operation& operation = begin(step, whim_() % 8 == 0 ? step.length / 2 : step.length);
    operation.taking = whim_() % 3 == 0;
    const auto options = with({.context = &operation, .callback = &complete});
    const uint64_t tag = step.number % 3;
    started(operation.taking ? mpnd_take(rank_, step.from, tag, 0, &options, nullptr)
                             : mpnd_irecv(rank_, step.from, tag, 0, operation.memory.data(),
                                          operation.memory.size(), &options, nullptr));
  }

  const Rank& rank_;
  const Window& window_;
  std::mt19937_64 script_;
  std::mt19937_64 whim_;
  std::deque<Operation> operations_;
  std::vector<Step> puts_;
  std::atomic<int> due_ = 0;  ///< Completions and active messages that are still to come.
};

void run_mixture(unsigned ranks) {
  run({ranks}, [](Rank& rank) {
    for (const Memory memory : kMemories) {
      const Window window(rank, Mixture::kSteps * Mixture::kLongest, memory);
      for (uint64_t round = seed(); round < seed() + scaled(12); ++round) {
        SCOPED_TRACE("MILLPOND_TEST_SEED=" + std::to_string(round));
        const Mixture mixture(rank, window, round);
      }
    }
    rank.progress_until([&] { return rank.statistic("loaned_bytes") == 0; });
    equal(rank.statistic("unexpected_bytes"), 0);
  });
}

TEST(Mixture, OfAllOperationsKeepsEveryByte) { run_mixture(2); }

TEST(Mixture, AmongSevenRanksWithTheLeastMemoryAndNoSpinning) {
  const ScopedSetting small_rings("MPND_SHM_RING_BUDGET", "0");
  const ScopedSetting few_loans("MPND_LOANS_MAX", "64K");
  const ScopedSetting never_spin("MPND_SPIN", "0");
  run_mixture(7);
}

TEST(Mixture, WithProgressThreads) {
  const ScopedSetting on("MPND_PROGRESS_THREAD", "on");
  run_mixture(3);
}

}  // namespace
}  // namespace mpnd::test
