/* Of three ranks, the last is killed. mpirun must be told to let the others live. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"

enum { VICTIM = 2, PENDING = 4 };

static void expect_errors(char* bytes, MPI_Request* requests) {
  for (int index = 0; index < PENDING; ++index) {
    EXPECT(MPI_Wait(&requests[index], MPI_STATUS_IGNORE) != MPI_SUCCESS);
  }
  for (int source = 0; source < 2; ++source) {
    const int from = source == 0 ? VICTIM : MPI_ANY_SOURCE;
    EXPECT(MPI_Recv(bytes, 1, MPI_BYTE, from, 1, world, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    EXPECT(MPI_Probe(from, 1, world, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  }
  EXPECT(MPI_Send(bytes, 1, MPI_BYTE, VICTIM, 0, world) != MPI_SUCCESS);
  EXPECT(MPI_Isend(bytes, 1, MPI_BYTE, VICTIM, 0, world, requests) != MPI_SUCCESS);
}

int main(void) {
  MPI_Init(NULL, NULL);
  world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_rank(world, &rank);
  MPI_Comm survivors;
  MPI_Comm_split(world, rank == VICTIM, rank, &survivors);
  if (rank == VICTIM) {
    for (int from = 0; from < VICTIM; ++from) {
      MPI_Recv(NULL, 0, MPI_BYTE, from, 2, world, MPI_STATUS_IGNORE);
    }
    raise(SIGKILL);
  }

  char* bytes = zeroed(LONGEST + 2);
  int in = -1;
  MPI_Request requests[PENDING], unharmed;
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, survivors, &unharmed);
  MPI_Irecv(bytes + LONGEST, 1, MPI_BYTE, VICTIM, 1, world, &requests[0]);
  MPI_Irecv(bytes + LONGEST + 1, 1, MPI_BYTE, MPI_ANY_SOURCE, 1, world, &requests[1]);
  MPI_Issend(bytes, 1, MPI_BYTE, VICTIM, 0, world, &requests[2]);
  MPI_Isend(bytes, LONGEST, MPI_BYTE, VICTIM, 0, world, &requests[3]);
  MPI_Send(NULL, 0, MPI_BYTE, VICTIM, 2, world);
  expect_errors(bytes, requests);

  EXPECT(MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, survivors) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&unharmed, MPI_STATUS_IGNORE) == MPI_SUCCESS && in == 1 - rank);
  EXPECT(MPI_Barrier(survivors) == MPI_SUCCESS);
  if (rank == 0) puts("the survivors carried on");
  fflush(stdout);
  _exit(EXIT_SUCCESS); /* MPI_Finalize would wait for the victim. */
}
