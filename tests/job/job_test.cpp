#include <memory>
#include <millpond/job.hpp>

#include "tests/support/expect.hpp"

namespace mpnd::test {
namespace {

/// Joined once: not every launcher lets a rank that has left come back.
class Together : public testing::Test {
 protected:
  static void SetUpTestSuite() { job = std::make_unique<millpond::Job>(); }
  static void TearDownTestSuite() { job.reset(); }

  static mpnd_peer next() { return (job->rank() + 1) % job->ranks(); }
  static mpnd_peer previous() { return (job->rank() + job->ranks() - 1) % job->ranks(); }

  static inline std::unique_ptr<millpond::Job> job;
};

TEST_F(Together, PeerNumbersAreRanksOnEveryEndpoint) {
  std::array endpoints{job->open_endpoint(), job->open_endpoint({.flags = MPND_ENDPOINT_SHARED})};
  for (millpond::Endpoint& endpoint : endpoints) {
    const mpnd_address mine = endpoint.address();
    for (mpnd_peer rank = 0; rank < job->ranks(); ++rank) {
      ASSERT_OK(mpnd_send(endpoint.handle(), rank, job->rank(), &mine, sizeof mine));
    }
    for (mpnd_peer count = 0; count < job->ranks(); ++count) {
      mpnd_address theirs;
      mpnd_event event;
      ASSERT_OK(mpnd_recv(endpoint.handle(), MPND_ANY_PEER, 0, MPND_ANY_TAG, &theirs, sizeof theirs,
                          &event));
      EXPECT_EQ(event.peer, event.tag);
      EXPECT_EQ(endpoint.add_peer(theirs), event.peer);
    }
    job->barrier(endpoint);
  }
}

TEST_F(Together, RanksShareARandomKey) {
  millpond::Endpoint endpoint = job->open_endpoint();
  const std::string mine = job->key();
  std::string theirs(mine.size(), ' ');
  ASSERT_OK(mpnd_send(endpoint.handle(), next(), 0, mine.data(), mine.size()));
  ASSERT_OK(mpnd_recv(endpoint.handle(), previous(), 0, 0, theirs.data(), theirs.size(), nullptr));
  EXPECT_EQ(mine.size(), 32);
  EXPECT_EQ(mine, theirs);
  EXPECT_NE(mine, millpond::Job().key());
  job->barrier(endpoint);
}

TEST_F(Together, TheUsersKeyWins) {
  const ScopedSetting key("MPND_JOB_KEY", "swordfish");
  EXPECT_STREQ(millpond::Job().key(), "swordfish");
}

TEST_F(Together, ABarrierWaitsForAllAndMakesProgress) {
  if (job->ranks() == 1) GTEST_SKIP() << "needs a launcher";
  millpond::Endpoint endpoint = job->open_endpoint();
  const mpnd_options synchronous{.size = sizeof synchronous, .flags = MPND_SYNCHRONOUS};
  uint64_t word = job->rank() == 1 ? 42 : 0;
  mpnd_request request = MPND_NO_REQUEST;
  if (job->rank() == 0) {
    mpnd_irecv(endpoint.handle(), 1, 0, 0, &word, sizeof word, nullptr, &request);
  } else if (job->rank() == 1) {
    usleep(20'000);
    mpnd_isend(endpoint.handle(), 0, 0, &word, sizeof word, &synchronous, &request);
    EXPECT_OK(mpnd_wait(endpoint.handle(), request, 10'000'000'000, nullptr));
  }
  job->barrier(endpoint);
  EXPECT_EQ(word, job->rank() < 2 ? 42 : 0);
}

TEST_F(Together, IfOneRankCannotOpenItsEndpointAllLearnWhy) {
  const bool culprit = job->rank() == job->ranks() - 1;
  const mpnd_endpoint_attr attr{.size = sizeof attr, .flags = culprit ? 0x100U : 0};
  mpnd_endpoint endpoint = nullptr;
  EXPECT_STATUS(mpnd_job_open_endpoint(job->handle(), &attr, &endpoint),
                culprit ? MPND_ERR_ARGUMENT : MPND_ERR_PEER_LOST, "unknown flags");
  EXPECT_EQ(endpoint, nullptr);
  EXPECT_STATUS(mpnd_job_barrier(job->handle(), reinterpret_cast<mpnd_endpoint>(8)),
                MPND_ERR_HANDLE);
  job->barrier();
}

TEST(Alone, AProcessIsAJobOfOne) {
  EXPECT_FALSE(millpond::Job::launched());
  const millpond::Job job;
  EXPECT_EQ(job.rank(), 0);
  EXPECT_EQ(job.ranks(), 1);
}

TEST(Alone, ALauncherWithoutPmixIsNamed) {
  setenv("SLURM_STEP_NUM_TASKS", "4", 1);
  mpnd_job job = nullptr;
  EXPECT_TRUE(millpond::Job::launched());
  EXPECT_STATUS(mpnd_job_join(&job), MPND_ERR_UNAVAILABLE, "srun --mpi=pmix");
  unsetenv("SLURM_STEP_NUM_TASKS");
}

TEST(Alone, NullAndStaleArgumentsAreRefused) {
  mpnd_job job = nullptr;
  EXPECT_STATUS(mpnd_job_join(nullptr), MPND_ERR_ARGUMENT);
  ASSERT_OK(mpnd_job_join(&job));
  EXPECT_STATUS(mpnd_job_query(job, nullptr), MPND_ERR_ARGUMENT);
  EXPECT_STATUS(mpnd_job_open_endpoint(job, nullptr, nullptr), MPND_ERR_ARGUMENT);
  ASSERT_OK(mpnd_job_leave(job));
  EXPECT_STATUS(mpnd_job_leave(job), MPND_ERR_HANDLE);
  EXPECT_STATUS(mpnd_job_barrier(job, nullptr), MPND_ERR_HANDLE);
}

}  // namespace
}  // namespace mpnd::test
