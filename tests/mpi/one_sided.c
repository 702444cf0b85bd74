/* Windows, under each kind of synchronisation. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

static void put_and_get_between_fences(void) {
  char* exposed = zeroed(LONGEST);
  MPI_Win window;
  MPI_Win_create(exposed, LONGEST, 1, MPI_INFO_NULL, world, &window);
  for (int index = 0; index < LENGTH_COUNT; ++index) {
    const int length = lengths[index], offset = LONGEST - length;
    char* out = filled(length, rank + index);
    char* back = zeroed(length);
    MPI_Win_fence(0, window);
    MPI_Put(out, length, MPI_BYTE, right, offset, length, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    EXPECT(holds(exposed + offset, length, left + index));
    MPI_Get(back, length, MPI_BYTE, right, offset, length, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    EXPECT(holds(back, length, rank + index));
    free(out);
    free(back);
  }
  MPI_Win_free(&window);
  free(exposed);
}

/* A window of `count` longs on each rank, all zero. */
static MPI_Win window_of_longs(int count, long** values) {
  MPI_Win window;
  MPI_Win_allocate(count * (MPI_Aint)sizeof(long), sizeof(long), MPI_INFO_NULL, world, values,
                   &window);
  memset(*values, 0, count * sizeof(long));
  MPI_Barrier(world);
  return window;
}

static void accumulate_with_gaps(void) {
  enum { COUNT = 100 };
  long *sums = NULL, addends[COUNT];
  for (int index = 0; index < COUNT; ++index) addends[index] = index;
  MPI_Win window = window_of_longs(2 * COUNT, &sums);
  MPI_Datatype every_other;
  MPI_Type_vector(COUNT, 1, 2, MPI_LONG, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Win_fence(0, window);
  for (int target = 0; target < ranks; ++target) {
    MPI_Accumulate(addends, COUNT, MPI_LONG, target, 0, 1, every_other, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  for (long at = 0; at < 2 * COUNT; ++at) EXPECT(sums[at] == (at % 2 ? 0 : at / 2 * ranks));
  MPI_Type_free(&every_other);
  MPI_Win_free(&window);
}

static void post_and_start(void) {
  long* exposed = NULL;
  MPI_Win window = window_of_longs(1, &exposed);
  MPI_Group all, origin, target;
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 1, &left, &origin);
  MPI_Group_incl(all, 1, &right, &target);
  const long value = rank + 1;
  MPI_Win_post(origin, 0, window);
  MPI_Win_start(target, 0, window);
  MPI_Put(&value, 1, MPI_LONG, right, 0, 1, MPI_LONG, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  EXPECT(*exposed == left + 1);
  MPI_Group_free(&all);
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
  MPI_Win_free(&window);
}

static void lock_excludes(void) {
  enum { ROUNDS = 10 };
  long *exposed = NULL, value = 0;
  MPI_Win window = window_of_longs(1, &exposed);
  for (int round = 0; round <= ROUNDS; ++round) {
    if (round == ROUNDS) MPI_Barrier(world);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    MPI_Win_flush(0, window);
    const long next = value + 1;
    if (round < ROUNDS) MPI_Put(&next, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
    MPI_Win_unlock(0, window);
  }
  EXPECT(value == (long)ROUNDS * ranks);
  MPI_Win_free(&window);
}

static void tickets_are_unique(void) {
  enum { ROUNDS = 25 };
  const long one = 1, total = (long)ROUNDS * ranks;
  long *exposed = NULL, ticket = 0, sum = 0;
  MPI_Win window = window_of_longs(1, &exposed);
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < ROUNDS; ++round) {
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 1, 0, MPI_SUM, window);
    MPI_Win_flush(1, window);
    sum += ticket;
  }
  MPI_Win_unlock_all(window);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, world);
  EXPECT(sum == total * (total - 1) / 2);
  MPI_Win_free(&window);
}

static void one_swap_wins(void) {
  const long mine = rank + 1, unclaimed = 0;
  long *exposed = NULL, found = -1;
  MPI_Win window = window_of_longs(1, &exposed);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  MPI_Compare_and_swap(&mine, &unclaimed, &found, MPI_LONG, 0, 0, window);
  MPI_Win_unlock(0, window);
  int winners = found == unclaimed;
  MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, world);
  EXPECT(winners == 1);
  MPI_Win_free(&window);
}

static void dynamic_with_requests(void) {
  enum { LENGTH = 70000 };
  char* exposed = filled(LENGTH, rank);
  char* in = zeroed(LENGTH);
  MPI_Win window;
  MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window);
  MPI_Win_attach(window, exposed, LENGTH);
  MPI_Aint place;
  MPI_Get_address(exposed, &place);
  MPI_Sendrecv_replace(&place, 1, MPI_AINT, left, 0, right, 0, world, MPI_STATUS_IGNORE);
  MPI_Request request;
  MPI_Win_lock_all(0, window);
  MPI_Rget(in, LENGTH, MPI_BYTE, right, place, LENGTH, MPI_BYTE, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(holds(in, LENGTH, right));
  MPI_Win_unlock_all(window);
  MPI_Barrier(world);
  MPI_Win_detach(window, exposed);
  MPI_Win_free(&window);
  free(exposed);
  free(in);
}

const test_case one_sided_cases[] = {CASE(rma, put_and_get_between_fences),
                                     CASE(rma, accumulate_with_gaps),
                                     CASE(rma, post_and_start),
                                     CASE(rma, lock_excludes),
                                     CASE(rma, tickets_are_unique),
                                     CASE(rma, one_swap_wins),
                                     CASE(rma, dynamic_with_requests),
                                     {0}};
