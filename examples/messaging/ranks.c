/* Each rank of a job passes its number to the next. */
#include <millpond/millpond.h>
#include <stdio.h>
#include <stdlib.h>

static void check(mpnd_status status) {
  if (status >= 0) return;
  fprintf(stderr, "%s\n", mpnd_last_error());
  exit(1);
}

int main(void) {
  mpnd_job job;
  mpnd_job_info self = {.size = sizeof self};
  mpnd_endpoint endpoint;
  check(mpnd_job_join(&job));
  check(mpnd_job_query(job, &self));
  check(mpnd_job_open_endpoint(job, NULL, &endpoint));

  mpnd_peer heard;
  mpnd_peer_info peer = {.size = sizeof peer};
  check(mpnd_send(endpoint, (self.rank + 1) % self.ranks, 0, &self.rank, sizeof self.rank));
  check(mpnd_recv(endpoint, MPND_ANY_PEER, 0, 0, &heard, sizeof heard, NULL));
  check(mpnd_peer_query(endpoint, heard, &peer));
  printf("rank %u of %u heard from %u over %s\n", self.rank, self.ranks, heard, peer.transport);

  check(mpnd_job_barrier(job, endpoint));
  check(mpnd_endpoint_close(endpoint));
  check(mpnd_job_leave(job));
}
