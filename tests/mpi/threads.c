/* Several threads of each rank in MPI at once. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "check.h"

enum { THREADS = 3 };

static void run_threads(void* (*body)(void*)) {
  pthread_t threads[THREADS];
  int indices[THREADS];
  for (int index = 0; index < THREADS; ++index) {
    indices[index] = index;
    EXPECT(pthread_create(&threads[index], NULL, body, &indices[index]) == 0);
  }
  for (int index = 0; index < THREADS; ++index) pthread_join(threads[index], NULL);
}

static void* exchange_on_own_tag(void* index) {
  const int tag = *(int*)index;
  char* out = filled(LONGEST, rank + tag);
  char* in[LENGTH_COUNT];
  MPI_Request requests[LENGTH_COUNT];
  for (int each = 0; each < LENGTH_COUNT; ++each) {
    in[each] = zeroed(lengths[each]);
    MPI_Irecv(in[each], lengths[each], MPI_BYTE, left, tag, world, &requests[each]);
  }
  for (int each = 0; each < LENGTH_COUNT; ++each) {
    (each % 4 ? MPI_Send : MPI_Ssend)(out, lengths[each], MPI_BYTE, right, tag, world);
  }
  MPI_Waitall(LENGTH_COUNT, requests, MPI_STATUSES_IGNORE);
  for (int each = 0; each < LENGTH_COUNT; ++each) {
    EXPECT(holds(in[each], lengths[each], left + tag));
    free(in[each]);
  }
  free(out);
  return NULL;
}

static void own_tags(void) { run_threads(exchange_on_own_tag); }

enum { SHARE = 300 };
static atomic_int times_seen[THREADS * SHARE];

static void* send_or_claim_a_share(void* index) {
  for (int each = 0; each < SHARE; ++each) {
    int value = *(int*)index * SHARE + each;
    if (leads) {
      MPI_Send(&value, 1, MPI_INT, partner, 0, world);
    } else if (each % 2 == 0) {
      MPI_Recv(&value, 1, MPI_INT, partner, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    } else {
      MPI_Message message;
      MPI_Mprobe(MPI_ANY_SOURCE, 0, world, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    ++times_seen[value];
  }
  return NULL;
}

static void each_message_has_one_taker(void) {
  run_threads(send_or_claim_a_share);
  for (int value = 0; value < THREADS * SHARE; ++value) EXPECT(times_seen[value] == 1);
}

static void* wait_for_a_sibling(void* index) {
  const int mine = *(int*)index;
  int hops = 0;
  if (mine == 0) MPI_Ssend(&hops, 1, MPI_INT, rank, 1, world);
  MPI_Recv(&hops, 1, MPI_INT, rank, mine, world, MPI_STATUS_IGNORE);
  ++hops;
  EXPECT(hops == (mine == 0 ? THREADS : mine));
  if (mine != 0) MPI_Ssend(&hops, 1, MPI_INT, rank, (mine + 1) % THREADS, world);
  return NULL;
}

static void blocked_thread_holds_up_no_other(void) { run_threads(wait_for_a_sibling); }

static MPI_Comm own_worlds[THREADS];

static void* reduce_in_own_world(void* index) {
  const int mine = *(int*)index;
  for (int round = 0; round < 3; ++round) {
    int sum = mine + round;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, own_worlds[mine]);
    EXPECT(sum == ranks * (mine + round));
  }
  return NULL;
}

static void own_communicators(void) {
  for (int index = 0; index < THREADS; ++index) MPI_Comm_dup(world, &own_worlds[index]);
  run_threads(reduce_in_own_world);
  for (int index = 0; index < THREADS; ++index) MPI_Comm_free(&own_worlds[index]);
}

const test_case thread_cases[] = {CASE(threads, own_tags),
                                  CASE(threads, each_message_has_one_taker),
                                  CASE(threads, blocked_thread_holds_up_no_other),
                                  CASE(threads, own_communicators),
                                  {0}};
