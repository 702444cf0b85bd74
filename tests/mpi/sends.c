/* Each mode of sending, at every length. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

typedef int (*send_call)(const void*, int, MPI_Datatype, int, int, MPI_Comm);
typedef int (*start_call)(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

enum { SLACK = 16 };

static void expect_message(const char* in, const MPI_Status* status, int source, int index) {
  EXPECT(status->MPI_SOURCE == source && status->MPI_TAG == index);
  EXPECT(count_of(status, MPI_BYTE) == lengths[index]);
  EXPECT(holds(in, lengths[index], source + index));
  EXPECT(all_zero(in + lengths[index], SLACK));
}

/* The receive is posted first, as a ready send demands. */
static void pass_around(send_call send, start_call start) {
  for (int index = 0; index < 2 * LENGTH_COUNT; ++index) {
    const int tag = index / 2, length = lengths[tag];
    char* out = filled(length, rank + tag);
    char* in = zeroed(length + SLACK);
    MPI_Request receive;
    MPI_Irecv(in, length + SLACK, MPI_BYTE, left, tag, world, &receive);
    MPI_Barrier(world);
    if (index % 2 == 0) {
      send(out, length, MPI_BYTE, right, tag, world);
    } else {
      MPI_Request request;
      start(out, length, MPI_BYTE, right, tag, world, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    memset(out, 0, length);
    MPI_Status status;
    MPI_Wait(&receive, &status);
    expect_message(in, &status, left, tag);
    free(out);
    free(in);
  }
}

static void standard(void) { pass_around(MPI_Send, MPI_Isend); }
static void synchronous(void) { pass_around(MPI_Ssend, MPI_Issend); }
static void ready(void) { pass_around(MPI_Rsend, MPI_Irsend); }

static void buffered(void) {
  attach_buffer(4 * LONGEST);
  pass_around(MPI_Bsend, MPI_Ibsend);
  detach_buffer();
}

/* All are on their way before the first is received, and they are received in reverse. */
static void send_first(int to, int from) {
  char* out[LENGTH_COUNT];
  MPI_Request requests[LENGTH_COUNT];
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    out[index] = filled(lengths[index], rank + index);
    MPI_Isend(out[index], lengths[index], MPI_BYTE, to, index, world, &requests[index]);
  }
  MPI_Barrier(world);
  for (int index = LENGTH_COUNT - 1; index >= 0; --index) {
    char* in = zeroed(lengths[index] + SLACK);
    MPI_Status status;
    MPI_Recv(in, lengths[index] + SLACK, MPI_BYTE, from, index, world, &status);
    expect_message(in, &status, from, index);
    free(in);
  }
  MPI_Waitall(LENGTH_COUNT, requests, MPI_STATUSES_IGNORE);
  for (int index = 0; index < LENGTH_COUNT; ++index) free(out[index]);
}

static void unexpected(void) { send_first(right, left); }
static void to_self(void) { send_first(rank, rank); }

static void replace(void) {
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    char* bytes = filled(lengths[index], rank);
    MPI_Sendrecv_replace(bytes, lengths[index], MPI_BYTE, right, 0, left, 0, world,
                         MPI_STATUS_IGNORE);
    EXPECT(holds(bytes, lengths[index], left));
    free(bytes);
  }
}

static void synchronous_waits_for_its_receive(void) {
  int out = rank, in = -1;
  MPI_Request request;
  MPI_Issend(&out, 1, MPI_INT, partner, 0, world, &request);
  for (int round = 0; round < 10; ++round) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT(!done);
    meet_partner();
  }
  MPI_Recv(&in, 1, MPI_INT, partner, 0, world, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(in == partner);
}

static void buffered_needs_no_receive(void) {
  attach_buffer(3 * LONGEST);
  char* bytes = filled(LONGEST, rank);
  MPI_Request request;
  MPI_Bsend(bytes, LONGEST, MPI_BYTE, partner, 0, world);
  MPI_Ibsend(bytes, LONGEST, MPI_BYTE, partner, 0, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int message = 0; message < 2; ++message) {
    memset(bytes, 0, LONGEST);
    meet_partner();
    MPI_Recv(bytes, LONGEST, MPI_BYTE, partner, 0, world, MPI_STATUS_IGNORE);
    EXPECT(holds(bytes, LONGEST, partner));
  }
  detach_buffer();
  free(bytes);
}

static void buffered_without_room_fails(void) {
  attach_buffer(1000 + MPI_BSEND_OVERHEAD);
  char* bytes = zeroed(LONGEST);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  EXPECT(class_of(MPI_Bsend(bytes, LONGEST, MPI_BYTE, partner, 0, world)) == MPI_ERR_BUFFER);
  detach_buffer();
  free(bytes);
}

static void from_allocated_memory(void) {
  char* bytes = NULL;
  MPI_Alloc_mem(2 * LONGEST, MPI_INFO_NULL, &bytes);
  char* source = filled(LONGEST, rank);
  memcpy(bytes, source, LONGEST);
  MPI_Sendrecv(bytes, LONGEST, MPI_BYTE, right, 0, bytes + LONGEST, LONGEST, MPI_BYTE, left, 0,
               world, MPI_STATUS_IGNORE);
  EXPECT(holds(bytes + LONGEST, LONGEST, left));
  free(source);
  MPI_Free_mem(bytes);
}

static void to_nobody(void) {
  int value = 5;
  MPI_Status status;
  MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world);
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, world, &status);
  EXPECT(value == 5 && status.MPI_SOURCE == MPI_PROC_NULL && count_of(&status, MPI_INT) == 0);
}

const test_case send_cases[] = {CASE(send, standard),
                                CASE(send, synchronous),
                                CASE(send, ready),
                                CASE(send, buffered),
                                CASE(send, unexpected),
                                CASE(send, to_self),
                                CASE(send, replace),
                                CASE(send, synchronous_waits_for_its_receive),
                                CASE(send, buffered_needs_no_receive),
                                CASE(send, buffered_without_room_fails),
                                CASE(send, from_allocated_memory),
                                CASE(send, to_nobody),
                                {0}};
