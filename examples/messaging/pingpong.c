/* Two processes bounce a counter in a pooled buffer. */
#include <inttypes.h>
#include <millpond/millpond.h>
#include <stdio.h>

#include "job.h"

enum { TAG = 7, ROUNDS = 1000 };

int main(void) {
  const job self = job_start(2); /* Forks or joins mpirun's job, and swaps addresses. */
  const mpnd_peer other = 1 - self.rank;

  void* buffer;
  CHECK(mpnd_buffer_get(sizeof(uint64_t), &buffer));
  uint64_t* hits = buffer;
  *hits = 0;

  for (mpnd_peer turn = 0; turn < 2 * ROUNDS; ++turn) {
    if (turn % 2 == self.rank) {
      ++*hits;
      CHECK(mpnd_send(self.endpoint, other, TAG, hits, sizeof *hits));
    } else {
      CHECK(mpnd_recv(self.endpoint, other, TAG, 0, hits, sizeof *hits, NULL));
    }
  }
  if (self.rank == 0) printf("ping-pong: %" PRIu64 " messages between two processes\n", *hits);
  const int wrong = *hits != 2 * (uint64_t)ROUNDS;

  CHECK(mpnd_buffer_put(buffer));
  CHECK(mpnd_endpoint_close(self.endpoint));
  return job_wait() || wrong;
}
