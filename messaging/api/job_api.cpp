#include <fmt/format.h>
#include <millpond/job.h>

#include <cstdlib>
#include <millpond/error.hpp>

#include "messaging/api/call.hpp"
#include "messaging/core/clock.hpp"
#include "messaging/job/launcher.hpp"
#include "messaging/waiting/wait.hpp"
#include "runtime/base/fork.hpp"

namespace mpnd {
namespace {

struct Membership {
  std::unique_ptr<Launcher> launcher;
  std::string key;
};

constinit HandleTable<Membership, mpnd_job, 64> jobs;

void disown_jobs() { jobs.disown(); }

bool has_pmix_server() { return std::getenv("PMIX_NAMESPACE") != nullptr; }

/// The variable by which a launcher says that it has started several processes, if one does.
const char* sign_of_company() {
  for (const char* name : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE"}) {
    const char* size = std::getenv(name);
    if (size != nullptr && std::strtoul(size, nullptr, 10) > 1) return name;
  }
  return nullptr;
}

std::unique_ptr<Launcher> find_launcher() {
  if (has_pmix_server()) return connect_to_pmix();
  if (const char* sign = sign_of_company()) {
    raise(MPND_ERR_UNAVAILABLE,
          "{} shows a job of several processes, but its launcher offers no PMIx; use "
          "srun --mpi=pmix, or Open MPI's mpirun",
          sign);
  }
  return std::make_unique<Launcher>();
}

mpnd_job join_job() {
  const Settings settings = read_settings();
  run_in_forked_children<disown_jobs>();
  auto job = std::make_unique<Membership>(find_launcher());
  const std::string key = settings.job_key.empty()
                              ? fmt::format("{:016x}{:016x}", random_word(), random_word())
                              : settings.job_key;
  job->launcher->exchange(job->launcher->rank == 0 ? key : "");
  job->key = job->launcher->given_by(0);
  return jobs.add(std::move(job), "job");
}

/// A rank that cannot open its endpoint still takes part, so that the others do not wait for it.
mpnd_endpoint open_together(Membership& job, const mpnd_endpoint_attr* given, bool has_result) {
  Launcher& launcher = *job.launcher;
  millpond::Owned<mpnd_endpoint, mpnd_endpoint_close> endpoint;
  mpnd_address address{};
  const mpnd_status opening = guarded([&] {
    if (!has_result) raise(MPND_ERR_ARGUMENT, "endpoint is null");
    mpnd_endpoint_attr attr = read_attributes(given);
    attr.size = sizeof attr;
    if (attr.job_key == nullptr) attr.job_key = job.key.c_str();
    mpnd_endpoint opened = nullptr;
    millpond::check(mpnd_endpoint_open(&attr, &opened));
    endpoint.reset(opened);
    return mpnd_endpoint_address(opened, &address);
  });
  const std::string cause = opening == MPND_OK ? "" : mpnd_last_error();
  launcher.exchange(std::string(std::begin(address.bytes), std::end(address.bytes)) + cause);
  if (opening != MPND_OK) raise(opening, "{}", cause.c_str());

  for (uint32_t rank = 0; rank < launcher.ranks; ++rank) {
    const std::string theirs = launcher.given_by(rank);
    if (theirs.size() > sizeof address) {
      raise(MPND_ERR_PEER_LOST, "rank {} could not open its endpoint: {}", rank,
            theirs.c_str() + sizeof address);
    }
    std::ranges::copy(theirs, address.bytes);
    mpnd_peer peer = 0;
    millpond::check(mpnd_peer_add(endpoint.get(), &address, &peer));
  }
  // Peers are numbered as they are met, so none may call until all have been added everywhere.
  launcher.barrier({});
  return endpoint.release();
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

int mpnd_job_launched() { return has_pmix_server() || sign_of_company() != nullptr; }

mpnd_status mpnd_job_join(mpnd_job* job) {
  return guarded([&] {
    mpnd_job& result = required(job, "job") = nullptr;
    result = join_job();
  });
}

mpnd_status mpnd_job_leave(mpnd_job job) {
  return guarded([&] { jobs.remove(job, "job"); });
}

mpnd_status mpnd_job_query(mpnd_job job, mpnd_job_info* info) {
  return guarded([&] {
    const Membership& self = jobs.at(job, "job");
    write_info(info, {0, self.launcher->rank, self.launcher->ranks, self.key.c_str()});
  });
}

mpnd_status mpnd_job_open_endpoint(mpnd_job job, const mpnd_endpoint_attr* attr,
                                   mpnd_endpoint* endpoint) {
  return guarded([&] {
    if (endpoint != nullptr) *endpoint = nullptr;
    const mpnd_endpoint opened = open_together(jobs.at(job, "job"), attr, endpoint != nullptr);
    required(endpoint, "endpoint") = opened;
  });
}

mpnd_status mpnd_job_barrier(mpnd_job job, mpnd_endpoint endpoint) {
  return guarded([&] {
    // A failure is told only afterwards: the other ranks are waiting.
    mpnd_status failure = MPND_OK;
    std::function<void()> make_progress = [&] {
      const mpnd_status status = mpnd_progress_wait(endpoint, kMillisecond / 4);
      if (status < 0 && status != MPND_ERR_TIMEOUT) failure = status;
    };
    Launcher& launcher = *jobs.at(job, "job").launcher;
    if (endpoint != nullptr) failure = with_endpoint(endpoint, refuse_in_callback);
    if (endpoint == nullptr || failure != MPND_OK) make_progress = nullptr;
    launcher.barrier(make_progress);
    return failure;
  });
}
