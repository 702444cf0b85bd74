/* Which receive gets which message: order, wildcards, probes and truncation. */
#include <stdlib.h>

#include "check.h"

enum { DEPTH = 2000 };

static void short_never_overtakes_long(void) {
  char* out = filled(LONGEST, rank);
  char* in = zeroed(LONGEST);
  MPI_Request requests[LENGTH_COUNT];
  for (int index = LENGTH_COUNT - 1; index >= 0; --index) {
    MPI_Isend(out, lengths[index], MPI_BYTE, right, index, world, &requests[index]);
  }
  for (int index = LENGTH_COUNT - 1; index >= 0; --index) {
    MPI_Status status;
    MPI_Recv(in, LONGEST, MPI_BYTE, left, MPI_ANY_TAG, world, &status);
    EXPECT(status.MPI_TAG == index && count_of(&status, MPI_BYTE) == lengths[index]);
  }
  MPI_Waitall(LENGTH_COUNT, requests, MPI_STATUSES_IGNORE);
  free(out);
  free(in);
}

static void oldest_receive_wins(void) {
  enum { COUNT = 8, TAG = 3 };
  int in[COUNT];
  MPI_Request requests[COUNT];
  MPI_Status statuses[COUNT];
  for (int index = 0; index < COUNT; ++index) {
    MPI_Irecv(&in[index], 1, MPI_INT, index & 1 ? MPI_ANY_SOURCE : left,
              index & 2 ? MPI_ANY_TAG : TAG, world, &requests[index]);
  }
  MPI_Barrier(world); /* No wildcard may take a collective's message. */
  for (int index = 0; index < COUNT; ++index) MPI_Send(&index, 1, MPI_INT, right, TAG, world);
  MPI_Waitall(COUNT, requests, statuses);
  for (int index = 0; index < COUNT; ++index) {
    EXPECT(in[index] == index);
    EXPECT(statuses[index].MPI_SOURCE == left && statuses[index].MPI_TAG == TAG);
  }
}

static void any_source_keeps_each_order(void) {
  enum { COUNT = 200 };
  if (rank != 0) {
    for (int index = 0; index < COUNT; ++index) MPI_Send(&index, 1, MPI_INT, 0, rank, world);
    return;
  }
  int* next = zeroed(ranks * sizeof(int));
  for (int left_over = COUNT * (ranks - 1); left_over > 0; --left_over) {
    int value = 0;
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
    const int expected = next[status.MPI_SOURCE]++;
    EXPECT(status.MPI_TAG == status.MPI_SOURCE && value == expected);
  }
  free(next);
}

static void reverse_deep_queue(bool posted_first) {
  static int out[DEPTH], in[DEPTH];
  static MPI_Request requests[2 * DEPTH];
  for (int phase = 0; phase < 2; ++phase) {
    for (int index = 0; index < DEPTH; ++index) {
      if (posted_first == (phase == 0)) {
        in[index] = -1;
        MPI_Irecv(&in[index], 1, MPI_INT, left, index, world, &requests[index]);
      } else {
        out[index] = DEPTH - 1 - index;
        MPI_Isend(&out[index], 1, MPI_INT, right, out[index], world, &requests[DEPTH + index]);
      }
    }
    MPI_Barrier(world);
  }
  MPI_Waitall(2 * DEPTH, requests, MPI_STATUSES_IGNORE);
  for (int index = 0; index < DEPTH; ++index) EXPECT(in[index] == index);
}

static void deep_posted(void) { reverse_deep_queue(true); }
static void deep_unexpected(void) { reverse_deep_queue(false); }

static void largest_tag(void) {
  int *largest = NULL, found = 0, in = -1;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &found);
  EXPECT(found && *largest >= 32767);
  MPI_Status status;
  MPI_Sendrecv(&rank, 1, MPI_INT, right, *largest, &in, 1, MPI_INT, left, MPI_ANY_TAG, world,
               &status);
  EXPECT(in == left && status.MPI_TAG == *largest);
}

static void probe(void) {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &found, MPI_STATUS_IGNORE);
  EXPECT(!found);
  char* out = filled(LONGEST, rank);
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    MPI_Barrier(world);
    MPI_Request request;
    MPI_Isend(out, lengths[index], MPI_BYTE, right, index, world, &request);
    MPI_Status first, again;
    do MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &found, &first);
    while (!found);
    MPI_Probe(left, index, world, &again);
    EXPECT(first.MPI_SOURCE == left && first.MPI_TAG == index);
    EXPECT(count_of(&first, MPI_BYTE) == lengths[index]);
    EXPECT(count_of(&again, MPI_BYTE) == lengths[index]);
    char* in = zeroed(lengths[index]);
    MPI_Recv(in, lengths[index], MPI_BYTE, left, index, world, MPI_STATUS_IGNORE);
    EXPECT(holds(in, lengths[index], left));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(in);
  }
  free(out);
}

/* Two equal-looking messages are claimed in one order and received in the other. */
static void claim_two(bool synchronous) {
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    const int length = lengths[index];
    char* out[2] = {filled(length, 0), filled(length, 1)};
    char* in[2] = {zeroed(length), zeroed(length)};
    MPI_Request requests[3];
    for (int which = 0; which < 2; ++which) {
      (synchronous ? MPI_Issend : MPI_Isend)(out[which], length, MPI_BYTE, right, index, world,
                                             &requests[which]);
    }
    MPI_Message messages[2];
    MPI_Status status;
    int found = 0;
    MPI_Mprobe(MPI_ANY_SOURCE, index, world, &messages[0], &status);
    EXPECT(status.MPI_SOURCE == left && count_of(&status, MPI_BYTE) == length);
    while (!found) MPI_Improbe(left, MPI_ANY_TAG, world, &found, &messages[1], &status);
    EXPECT(status.MPI_TAG == index);
    MPI_Iprobe(left, index, world, &found, MPI_STATUS_IGNORE);
    EXPECT(!found);

    MPI_Mrecv(in[1], length, MPI_BYTE, &messages[1], &status);
    EXPECT(status.MPI_SOURCE == left && status.MPI_TAG == index);
    EXPECT(count_of(&status, MPI_BYTE) == length);
    MPI_Imrecv(in[0], length, MPI_BYTE, &messages[0], &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int which = 0; which < 2; ++which) {
      EXPECT(messages[which] == MPI_MESSAGE_NULL && holds(in[which], length, which));
      free(out[which]);
      free(in[which]);
    }
  }
}

static void matched_probe(void) { claim_two(false); }
static void claimed_synchronous(void) { claim_two(true); }

static void truncate_one(int length, bool posted_first) {
  const int room = length / 2;
  char* out = filled(length, rank);
  char* in = zeroed(length);
  MPI_Request send, receive;
  if (posted_first) {
    MPI_Irecv(in, room, MPI_BYTE, left, 0, world, &receive);
    MPI_Barrier(world);
  }
  MPI_Isend(out, length, MPI_BYTE, right, 0, world, &send);
  if (!posted_first) MPI_Probe(left, 0, world, MPI_STATUS_IGNORE);
  const int error = posted_first ? MPI_Wait(&receive, MPI_STATUS_IGNORE)
                                 : MPI_Recv(in, room, MPI_BYTE, left, 0, world, MPI_STATUS_IGNORE);
  EXPECT(class_of(error) == MPI_ERR_TRUNCATE);
  EXPECT(all_zero(in + room, length - room));
  MPI_Wait(&send, MPI_STATUS_IGNORE);

  EXPECT(MPI_Sendrecv(out, length, MPI_BYTE, right, 0, in, length, MPI_BYTE, left, 0, world,
                      MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(holds(in, length, left));
  free(out);
  free(in);
}

static void truncation(void) {
  /* MPIs differ on whose handler hears of a request's failure. */
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int index = 1; index < LENGTH_COUNT; ++index) {
    truncate_one(lengths[index], true);
    truncate_one(lengths[index], false);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

const test_case match_cases[] = {CASE(match, short_never_overtakes_long),
                                 CASE(match, oldest_receive_wins),
                                 CASE(match, any_source_keeps_each_order),
                                 CASE(match, deep_posted),
                                 CASE(match, deep_unexpected),
                                 CASE(match, largest_tag),
                                 CASE(match, probe),
                                 CASE(match, matched_probe),
                                 CASE(match, claimed_synchronous),
                                 CASE(match, truncation),
                                 {0}};
