/* The life of a request: persistence, cancelling, freeing, and the ways to wait. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

typedef int (*init_call)(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

static bool was_cancelled(const MPI_Status* status) {
  int cancelled = 0;
  MPI_Test_cancelled(status, &cancelled);
  return cancelled;
}

static void restart(init_call init, int length) {
  char* out = zeroed(length);
  char* in = zeroed(length);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Recv_init(in, length, MPI_BYTE, MPI_ANY_SOURCE, 9, world, &requests[0]);
  init(out, length, MPI_BYTE, right, 9, world, &requests[1]);
  MPI_Waitall(2, requests, statuses); /* Inactive requests are complete. */
  for (int round = 0; round < 3; ++round) {
    char* contents = filled(length, rank + round);
    memcpy(out, contents, length);
    free(contents);
    MPI_Start(&requests[0]);
    MPI_Barrier(world);
    MPI_Startall(1, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    EXPECT(statuses[0].MPI_SOURCE == left && count_of(&statuses[0], MPI_BYTE) == length);
    EXPECT(holds(in, length, left + round));
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  free(out);
  free(in);
}

static void restart_at_each_length(init_call init) {
  restart(init, 0);
  restart(init, 100);
  restart(init, 200000);
}

static void persistent(void) {
  restart_at_each_length(MPI_Send_init);
  restart_at_each_length(MPI_Ssend_init);
  restart_at_each_length(MPI_Rsend_init);
}

static void buffered_persistent(void) {
  attach_buffer(LONGEST);
  restart_at_each_length(MPI_Bsend_init);
  detach_buffer();
}

static void cancelled_receive_takes_nothing(void) {
  int never = -1, in = -1;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&never, 1, MPI_INT, left, 0, world, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  EXPECT(was_cancelled(&status));
  MPI_Barrier(world);
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &in, 1, MPI_INT, left, 0, world, &status);
  EXPECT(!was_cancelled(&status) && in == left && never == -1);
}

static void cancelled_persistent_restarts(void) {
  int in = -1;
  MPI_Request request;
  MPI_Status status;
  MPI_Recv_init(&in, 1, MPI_INT, left, 0, world, &request);
  MPI_Start(&request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  EXPECT(was_cancelled(&status));
  MPI_Start(&request);
  MPI_Barrier(world);
  MPI_Send(&rank, 1, MPI_INT, right, 0, world);
  MPI_Wait(&request, &status);
  EXPECT(!was_cancelled(&status) && in == left);
  MPI_Request_free(&request);
}

static void cancel_races_with_arrival(void) {
  for (int round = 0; round < 50; ++round) {
    int in = -1;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&in, 1, MPI_INT, partner, 0, world, &request);
    MPI_Send(&round, 1, MPI_INT, partner, 0, world);
    if (round % 2 == 0) meet_partner();
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    if (was_cancelled(&status)) {
      EXPECT(in == -1);
      MPI_Recv(&in, 1, MPI_INT, partner, 0, world, MPI_STATUS_IGNORE);
    }
    EXPECT(in == round);
  }
}

static void freed_send_still_arrives(void) {
  char* out = filled(LONGEST, rank);
  char* in = zeroed(LONGEST);
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    MPI_Request request;
    MPI_Isend(out, lengths[index], MPI_BYTE, partner, 0, world, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, LONGEST, MPI_BYTE, partner, 0, world, MPI_STATUS_IGNORE);
    EXPECT(holds(in, lengths[index], partner));
  }
  meet_partner();
  free(out);
  free(in);
}

static void any_and_some(void) {
  enum { COUNT = 6 };
  int in[COUNT], indices[COUNT], done = 0, which = 0;
  MPI_Request requests[COUNT];
  MPI_Status statuses[COUNT];
  for (int tag = 0; tag < COUNT; ++tag) {
    MPI_Irecv(&in[tag], 1, MPI_INT, partner, tag, world, &requests[tag]);
  }
  MPI_Testany(COUNT, requests, &which, &done, statuses);
  EXPECT(!done);
  for (int tag = COUNT - 1; tag >= COUNT / 2; --tag) {
    meet_partner();
    MPI_Send(&tag, 1, MPI_INT, partner, tag, world);
    MPI_Waitany(COUNT, requests, &which, statuses);
    EXPECT(which == tag && statuses[0].MPI_TAG == tag && in[tag] == tag);
  }
  meet_partner();
  for (int tag = 0; tag < COUNT / 2; ++tag) MPI_Send(&tag, 1, MPI_INT, partner, tag, world);
  do MPI_Request_get_status(requests[0], &done, statuses);
  while (!done);
  for (int total = 0; total < COUNT / 2; total += done) {
    MPI_Waitsome(COUNT, requests, &done, indices, statuses);
    for (int each = 0; each < done; ++each) EXPECT(in[indices[each]] == statuses[each].MPI_TAG);
  }
  MPI_Testall(COUNT, requests, &done, MPI_STATUSES_IGNORE);
  EXPECT(done);
}

static void fortran_handle_finds_it(void) {
  int in = -1;
  MPI_Request request;
  MPI_Irecv(&in, 1, MPI_INT, left, 0, world, &request);
  request = MPI_Request_f2c(MPI_Request_c2f(request));
  MPI_Send(&rank, 1, MPI_INT, right, 0, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(in == left);
}

/* More than any queue between two processes holds. */
static void flood(void) {
  enum { COUNT = 20000 };
  static int values[COUNT];
  static MPI_Request requests[COUNT];
  for (int index = 0; index < COUNT; ++index) {
    if (leads) {
      values[index] = index;
      MPI_Isend(&values[index], 1, MPI_INT, partner, 0, world, &requests[index]);
    } else {
      MPI_Recv(&values[index], 1, MPI_INT, partner, 0, world, MPI_STATUS_IGNORE);
      EXPECT(values[index] == index);
    }
  }
  if (leads) MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

const test_case request_cases[] = {CASE(request, persistent),
                                   CASE(request, buffered_persistent),
                                   CASE(request, cancelled_receive_takes_nothing),
                                   CASE(request, cancelled_persistent_restarts),
                                   CASE(request, cancel_races_with_arrival),
                                   CASE(request, freed_send_still_arrives),
                                   CASE(request, any_and_some),
                                   CASE(request, fortran_handle_finds_it),
                                   CASE(request, flood),
                                   {0}};
