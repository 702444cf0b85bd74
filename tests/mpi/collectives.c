/* Collectives, at sizes that lead an MPI to each of its algorithms. */
#include <stdlib.h>

#include "check.h"

enum { MOST = 100000, GROWTH = 45 };

static int* counting(int count, int first) {
  int* values = zeroed(count * sizeof(int));
  for (int index = 0; index < count; ++index) values[index] = first + index;
  return values;
}

static void broadcast(void) {
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    const int root = index % ranks;
    char* bytes = filled(lengths[index], rank);
    MPI_Bcast(bytes, lengths[index], MPI_BYTE, root, world);
    EXPECT(holds(bytes, lengths[index], root));
    free(bytes);
  }
}

static void reductions(void) {
  for (int count = 1; count < MOST; count *= GROWTH) {
    int* mine = counting(count, rank);
    int* result = zeroed(count * sizeof(int));
    MPI_Reduce(mine, result, count, MPI_INT, MPI_MAX, 0, world);
    for (int at = 0; rank == 0 && at < count; ++at) EXPECT(result[at] == at + ranks - 1);
    MPI_Scan(mine, result, count, MPI_INT, MPI_SUM, world);
    for (int at = 0; at < count; ++at) EXPECT(result[at] == (rank + 1) * (2 * at + rank) / 2);
    MPI_Allreduce(MPI_IN_PLACE, mine, count, MPI_INT, MPI_SUM, world);
    for (int at = 0; at < count; ++at) EXPECT(mine[at] == ranks * (2 * at + ranks - 1) / 2);
    free(mine);
    free(result);
  }
}

static void scatter_and_gather(void) {
  for (int count = 1; count < MOST; count *= GROWTH) {
    int* all = counting(ranks * count, rank == 1 ? 0 : -7);
    int* part = zeroed(count * sizeof(int));
    MPI_Scatter(all, count, MPI_INT, part, count, MPI_INT, 1, world);
    MPI_Gather(part, count, MPI_INT, all, count, MPI_INT, 0, world);
    for (int at = 0; rank == 0 && at < ranks * count; ++at) EXPECT(all[at] == at);
    for (int at = 0; at < count; ++at) ++part[at];
    MPI_Allgather(part, count, MPI_INT, all, count, MPI_INT, world);
    for (int at = 0; at < ranks * count; ++at) EXPECT(all[at] == at + 1);
    free(all);
    free(part);
  }
}

static void all_to_all(void) {
  for (int count = 1; count < MOST; count *= GROWTH) {
    const int total = ranks * count;
    int* out = counting(total, rank * total);
    int* in = zeroed(total * sizeof(int));
    MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, world);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, out, count, MPI_INT, world);
    for (int at = 0; at < total; ++at) {
      EXPECT(in[at] == at / count * total + rank * count + at % count && out[at] == in[at]);
    }
    free(out);
    free(in);
  }
}

static void overlapping(void) {
  char* bytes = filled(LONGEST, rank);
  int sum = 0;
  MPI_Comm copy;
  MPI_Request requests[4];
  MPI_Ibcast(bytes, LONGEST, MPI_BYTE, 1, world, &requests[0]);
  MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world, &requests[1]);
  MPI_Ibarrier(world, &requests[2]);
  MPI_Comm_idup(world, &copy, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  EXPECT(holds(bytes, LONGEST, 1) && sum == ranks * (ranks - 1) / 2);
  MPI_Comm_free(&copy);
  free(bytes);
}

const test_case collective_cases[] = {
    CASE(collective, broadcast),          CASE(collective, reductions),
    CASE(collective, scatter_and_gather), CASE(collective, all_to_all),
    CASE(collective, overlapping),        {0}};
