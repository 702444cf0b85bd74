// This process's part in the job that mpirun or srun started. See job.h.
#pragma once

#include <millpond/job.h>

#include <millpond/endpoint.hpp>

namespace millpond {

/// Joins when made, and leaves when destroyed.
class Job {
 public:
  Job() {
    mpnd_job joined = nullptr;
    check(mpnd_job_join(&joined));
    handle_.reset(joined);
    check(mpnd_job_query(joined, &info_));
  }

  [[nodiscard]] static bool launched() noexcept { return mpnd_job_launched() != 0; }

  [[nodiscard]] mpnd_job handle() const noexcept { return handle_.get(); }
  [[nodiscard]] mpnd_peer rank() const noexcept { return info_.rank; }
  [[nodiscard]] mpnd_peer ranks() const noexcept { return info_.ranks; }
  [[nodiscard]] const char* key() const noexcept { return info_.key; }

  /// An endpoint whose peer numbers are the ranks.
  [[nodiscard]] Endpoint open_endpoint(mpnd_endpoint_attr attr = {}) {
    attr.size = sizeof attr;
    mpnd_endpoint opened = nullptr;
    check(mpnd_job_open_endpoint(handle(), &attr, &opened));
    return Endpoint::adopt(opened);
  }

  void barrier() { check(mpnd_job_barrier(handle(), nullptr)); }
  /// Makes progress on `endpoint` while it waits.
  void barrier(Endpoint& endpoint) { check(mpnd_job_barrier(handle(), endpoint.handle())); }

 private:
  Owned<mpnd_job, mpnd_job_leave> handle_;
  mpnd_job_info info_{.size = sizeof info_};
};

}  // namespace millpond
