/* A halo exchange: heat spreads over a torus that is cut into strips, one for each rank. Each step
 * sends the edge rows, works on the inner rows while those travel, and then finishes the edges. */
#include <millpond/millpond.h>
#include <stdio.h>
#include <string.h>

#include "job.h"

enum { RANKS = 4, ROWS = 16, COLUMNS = 512, STEPS = 100 };
enum { GOING_UP, GOING_DOWN, TOTAL }; /* Tags. */

/* Rows 1 to ROWS are the rank's own. Rows 0 and ROWS + 1 are copies of its neighbours' edges. */
typedef double row[COLUMNS];

static row* new_strip(void) {
  void* buffer;
  CHECK(mpnd_buffer_get((ROWS + 2) * sizeof(row), &buffer));
  return memset(buffer, 0, (ROWS + 2) * sizeof(row));
}

static void relax(row* from, row* to, int y) {
  for (int x = 0; x < COLUMNS; ++x) {
    const double sides = from[y][(x + 1) % COLUMNS] + from[y][(x + COLUMNS - 1) % COLUMNS];
    to[y][x] = (from[y][x] + sides + from[y - 1][x] + from[y + 1][x]) / 5;
  }
}

static void step(job self, row* from, row* to) {
  mpnd_endpoint endpoint = self.endpoint;
  const mpnd_peer above = (self.rank + self.size - 1) % self.size;
  const mpnd_peer below = (self.rank + 1) % self.size;
  mpnd_request halo[4];
  CHECK(mpnd_irecv(endpoint, above, GOING_DOWN, 0, from[0], sizeof(row), NULL, &halo[0]));
  CHECK(mpnd_irecv(endpoint, below, GOING_UP, 0, from[ROWS + 1], sizeof(row), NULL, &halo[1]));
  CHECK(mpnd_isend(endpoint, above, GOING_UP, from[1], sizeof(row), NULL, &halo[2]));
  CHECK(mpnd_isend(endpoint, below, GOING_DOWN, from[ROWS], sizeof(row), NULL, &halo[3]));
  for (int y = 2; y < ROWS; ++y) relax(from, to, y);
  CHECK(mpnd_wait_all(endpoint, 4, halo, MPND_FOREVER, NULL));
  relax(from, to, 1);
  relax(from, to, ROWS);
}

/* Rank 0 gets the heat of all the strips, and the others that of their own. */
static double total_heat(job self, row* strip) {
  double heat = 0;
  for (int y = 1; y <= ROWS; ++y) {
    for (int x = 0; x < COLUMNS; ++x) heat += strip[y][x];
  }
  if (self.rank != 0) CHECK(mpnd_send(self.endpoint, 0, TOTAL, &heat, sizeof heat));
  for (mpnd_peer peer = 1; self.rank == 0 && peer < self.size; ++peer) {
    double theirs;
    CHECK(mpnd_recv(self.endpoint, peer, TOTAL, 0, &theirs, sizeof theirs, NULL));
    heat += theirs;
  }
  return heat;
}

int main(void) {
  const job self = job_start_any(RANKS);
  row* strips[2] = {new_strip(), new_strip()};
  if (self.rank == 0) strips[0][1][0] = 1;

  for (int time = 0; time < STEPS; ++time) step(self, strips[time % 2], strips[1 - time % 2]);

  /* A halo that was lost, late or misplaced would make or destroy heat. */
  const double heat = total_heat(self, strips[STEPS % 2]);
  const int wrong = self.rank == 0 && (heat < 1 - 1e-9 || heat > 1 + 1e-9);
  if (self.rank == 0) printf("halo: %u ranks, %d steps, total heat %.9f\n", self.size, STEPS, heat);

  for (int i = 0; i < 2; ++i) CHECK(mpnd_buffer_put(strips[i]));
  CHECK(mpnd_endpoint_close(self.endpoint));
  return job_wait() || wrong;
}
