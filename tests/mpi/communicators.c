/* Messages stay in their communicator, and ranks are that communicator's. */
#include "check.h"

/* Returns what came from `source`, which must be the only sender. */
static int swap(MPI_Comm communicator, int value, int to, int source) {
  int in = -1;
  MPI_Status status;
  MPI_Sendrecv(&value, 1, MPI_INT, to, 0, &in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
               communicator, &status);
  EXPECT(status.MPI_SOURCE == source);
  return in;
}

static void duplicates_are_apart(void) {
  enum { COUNT = 12 };
  MPI_Comm copies[COUNT];
  MPI_Request requests[COUNT];
  int in[COUNT];
  for (int index = 0; index < COUNT; ++index) {
    MPI_Comm_dup(world, &copies[index]);
    MPI_Irecv(&in[index], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[index], &requests[index]);
  }
  for (int index = COUNT - 1; index >= 0; --index) {
    MPI_Send(&index, 1, MPI_INT, right, 0, copies[index]);
  }
  MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
  for (int index = 0; index < COUNT; ++index) {
    EXPECT(in[index] == index);
    MPI_Comm_free(&copies[index]);
  }
}

static void reversed(void) {
  const int last = ranks - 1;
  MPI_Comm mirror;
  MPI_Comm_split(world, 0, last - rank, &mirror);
  EXPECT(swap(mirror, rank, last - right, last - left) == left);
  MPI_Comm_free(&mirror);
}

static void self(void) { EXPECT(swap(MPI_COMM_SELF, rank, 0, 0) == rank); }

static void between_groups(void) {
  MPI_Comm half, bridge, merged;
  MPI_Comm_split(world, leads, rank, &half);
  MPI_Intercomm_create(half, 0, world, leads ? 1 : 0, 7, &bridge);
  const int size = ranks / 2, mine = rank / 2;
  const int before = (mine + size - 1) % size;
  EXPECT(swap(bridge, rank, (mine + 1) % size, before) == 2 * before + leads);

  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, bridge);
  EXPECT(sum == size * (size - 1) + (leads ? size : 0));

  MPI_Intercomm_merge(bridge, !leads, &merged);
  const int across = leads ? size + mine : mine;
  EXPECT(swap(merged, rank, across, across) == partner);
  MPI_Comm_free(&merged);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&half);
}

static void freed_while_in_use(void) {
  int in = -1;
  MPI_Comm doomed;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Comm_dup(world, &doomed);
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, doomed, &requests[0]);
  MPI_Issend(&rank, 1, MPI_INT, right, 0, doomed, &requests[1]);
  MPI_Comm_free(&doomed);
  MPI_Waitall(2, requests, statuses);
  EXPECT(in == left && statuses[0].MPI_SOURCE == left);
}

const test_case communicator_cases[] = {CASE(communicator, duplicates_are_apart),
                                        CASE(communicator, reversed),
                                        CASE(communicator, self),
                                        CASE(communicator, between_groups),
                                        CASE(communicator, freed_while_in_use),
                                        {0}};
