#include "job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const uint64_t barrier_tag = UINT64_MAX;

static mpnd_job joined;

void job_check(mpnd_status status, const char* call) {
  if (status >= 0) return;
  fprintf(stderr, "%s: %s: %s\n", call, mpnd_status_name(status), mpnd_last_error());
  exit(1);
}

static void require(int succeeded, const char* action) {
  if (succeeded) return;
  perror(action);
  exit(1);
}

static void tell(int line, const void* bytes, size_t size) {
  require(send(line, bytes, size, MSG_NOSIGNAL) == (ssize_t)size, "writing to another rank");
}

static void hear(int line, void* bytes, size_t size) {
  errno = EPIPE;
  require(recv(line, bytes, size, MSG_WAITALL) == (ssize_t)size, "hearing from another rank");
}

/* Returns the process's rank. `lines[r]` is then a socket between rank 0 and rank r. */
static mpnd_peer fork_ranks(mpnd_peer size, int* lines) {
  for (mpnd_peer rank = 1; rank < size; ++rank) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    const pid_t child = fork();
    require(child >= 0, "fork");
    lines[rank] = ends[child == 0];
    close(ends[child != 0]);
    if (child > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (mpnd_peer elder = 1; elder < rank; ++elder) close(lines[elder]);
    return rank;
  }
  return 0;
}

/* Each rank fills in its own address, and gets the others'. */
static void exchange(job self, const int* lines, mpnd_address* addresses) {
  const size_t all = self.size * sizeof *addresses;
  if (self.rank != 0) {
    tell(lines[self.rank], &addresses[self.rank], sizeof *addresses);
    hear(lines[self.rank], addresses, all);
    return;
  }
  for (mpnd_peer r = 1; r < self.size; ++r) hear(lines[r], &addresses[r], sizeof *addresses);
  for (mpnd_peer r = 1; r < self.size; ++r) tell(lines[r], addresses, all);
}

static job start_own_job(mpnd_peer size) {
  int lines[size];
  lines[0] = -1; /* Rank 0 needs none to itself. */
  mpnd_address addresses[size];
  job self = {.rank = fork_ranks(size, lines), .size = size};
  const mpnd_endpoint_attr local = {.size = sizeof local, .flags = MPND_ENDPOINT_LOCAL};
  CHECK(mpnd_endpoint_open(&local, &self.endpoint));
  CHECK(mpnd_endpoint_address(self.endpoint, &addresses[self.rank]));
  exchange(self, lines, addresses);
  for (mpnd_peer rank = 0, peer = 0; rank < size; ++rank) {
    CHECK(mpnd_peer_add(self.endpoint, &addresses[rank], &peer));
  }
  /* Peers are numbered as they are met, so none may call until all have been added everywhere. */
  exchange(self, lines, addresses);
  return self;
}

static job join_launched_job(void) {
  mpnd_job_info info = {.size = sizeof info};
  CHECK(mpnd_job_join(&joined));
  CHECK(mpnd_job_query(joined, &info));
  job self = {.rank = info.rank, .size = info.ranks};
  CHECK(mpnd_job_open_endpoint(joined, NULL, &self.endpoint));
  return self;
}

job job_start_any(mpnd_peer usual_size) {
  return mpnd_job_launched() ? join_launched_job() : start_own_job(usual_size);
}

job job_start(mpnd_peer size) {
  const job self = job_start_any(size);
  if (self.size == size) return self;
  fprintf(stderr, "this example needs %u ranks, not %u\n", size, self.size);
  exit(1);
}

void job_barrier(job self) {
  for (mpnd_peer step = 1; step < self.size; step *= 2) {
    const mpnd_peer from = (self.rank + self.size - step) % self.size;
    CHECK(mpnd_send(self.endpoint, (self.rank + step) % self.size, barrier_tag, NULL, 0));
    CHECK(mpnd_recv(self.endpoint, from, barrier_tag, 0, NULL, 0, NULL));
  }
}

int job_wait(void) {
  if (joined != NULL) CHECK(mpnd_job_leave(joined));
  int failed = 0;
  for (int status = 0; wait(&status) > 0;) failed |= status != 0;
  return failed;
}
