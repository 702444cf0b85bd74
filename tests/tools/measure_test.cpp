// Every published figure rests on these checks being able to fail.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace measure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Payload, AnyChangedByteIsNoticed) {
  for (const size_t size : {1, 7, 8, 15, 64, 203}) {
    std::vector<std::byte> message(size);
    write_payload(message, 5, Touch::kEveryByte);
    for (std::byte& byte : message) {
      EXPECT_NO_THROW(check_payload(message, 5, Touch::kEveryByte));
      byte ^= std::byte{1};
      EXPECT_THROW(check_payload(message, 5, Touch::kEveryByte), std::runtime_error);
      byte ^= std::byte{1};
    }
  }
}

TEST(Payload, AnotherMessageIsNoticed) {
  for (const Touch touch : {Touch::kEnds, Touch::kEveryByte}) {
    for (const size_t size : {1, 8, 12, 16, 100}) {
      std::vector<std::byte> message(size);
      write_payload(message, 5, touch);
      EXPECT_NO_THROW(check_payload(message, 5, touch));
      EXPECT_THROW(check_payload(message, 6, touch), std::runtime_error);
    }
  }
}

TEST(Payload, AMissingEndIsNoticed) {
  std::vector<std::byte> message(100);
  write_payload(Bytes(message).first(90), 5, Touch::kEnds);
  EXPECT_THROW(check_payload(message, 5, Touch::kEnds), std::runtime_error);
}

TEST(Figures, SummaryIsTheMedianAndHalfTheInterquartileRange) {
  const Summary summary = summarize({1000, 8, 12, 10, 1});
  EXPECT_DOUBLE_EQ(summary.median, 10);
  EXPECT_DOUBLE_EQ(summary.spread, 0.2);
}

TEST(Team, RanksExchangeValuesAndAnswerInOrder) {
  Team team(3, [](const Rank& rank) {
    const std::vector<double> all = rank.gather(10.0 * rank.index());
    rank.serve([&](uint64_t shift) { return all[(rank.index() + shift) % 3]; });
  });
  EXPECT_THAT(team.ask(1), ElementsAre(10, 20, 0));
}

/// Rank 0 never answers, and rank 1 does this.
void ask_while_other_rank(void (*fails)()) {
  Team(2, [&](const Rank& rank) {
    rank.serve([&](uint64_t) {
      if (rank.index() == 1) fails();
      return pause();
    });
  }).ask(1);
}

TEST(Team, AFailureOrDeathOfOneRankEndsAllWithItsCause) {
  EXPECT_THAT([] { ask_while_other_rank([] { report_damage(3, 8); }); },
              ThrowsMessage<std::runtime_error>(HasSubstr("message 3, of 8 bytes")));
  EXPECT_THAT([] { ask_while_other_rank([] { std::raise(SIGKILL); }); },
              ThrowsMessage<std::runtime_error>(HasSubstr("process 1 died")));
}

}  // namespace
}  // namespace measure
