/* A process in a known state, for `millpond stat` to look at. It says when it is ready, and ends
   with its input. With an argument it keeps making and destroying all that state. */
#include <millpond/millpond.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { RECEIVES = 20, LARGE = 1 << 20 };

static void check(int status) {
  if (status >= 0) return;
  fprintf(stderr, "%s\n", mpnd_last_error());
  exit(1);
}

static void meet(mpnd_endpoint endpoint, const mpnd_endpoint* both) {
  for (int rank = 0; rank < 2; ++rank) {
    mpnd_address address;
    mpnd_peer peer;
    check(mpnd_endpoint_address(both[rank], &address));
    check(mpnd_peer_add(endpoint, &address, &peer));
  }
}

/* Gets 1,003 times, and holds 3. */
static mpnd_pool use_pool(void) {
  const mpnd_pool_attributes attributes = {
      .size = sizeof attributes, .purpose = "\033widgets", .max_objects = 100};
  mpnd_pool pool;
  void* object;
  check(mpnd_pool_create(48, &attributes, &pool));
  for (int round = 0; round < 1003; ++round) {
    check(mpnd_pool_get(pool, &object));
    if (round < 1000) check(mpnd_pool_put(pool, object));
  }
  return pool;
}

/* The first sends three messages for which the second has posted none of its receives. */
static void mismatch(const mpnd_endpoint* both) {
  static char data[LARGE];
  mpnd_request request;
  for (uint64_t tag = 100; tag < 100 + RECEIVES; ++tag) {
    check(mpnd_irecv(both[1], 0, tag, 0, data, 8, NULL, &request));
  }
  check(mpnd_isend(both[0], 1, 7, data, 10, NULL, &request));
  check(mpnd_isend(both[0], 1, 5, data, 20, NULL, &request));
  check(mpnd_isend(both[0], 1, 6, data, LARGE, NULL, &request));
  for (uint64_t arrived = 0; arrived < 3;) {
    check(mpnd_progress(both[0]));
    check(mpnd_progress(both[1]));
    check(mpnd_endpoint_statistic(both[1], "messages_received", &arrived));
  }
  check(mpnd_irecv(both[0], MPND_ANY_PEER, 0x1200, 0xff, data, 16, NULL, &request));
  check(mpnd_irecv(both[0], 1, 3, 0, data, 32, NULL, &request));
}

int main(int argc, char** argv) {
  (void)argv;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Or Yama keeps a sibling from reading us. */
  check(mpnd_setting_set("MPND_CLOSE_TIMEOUT", "0"));
  check(mpnd_setting_set("MPND_LOG", "off"));
  const mpnd_endpoint_attr local = {.size = sizeof local, .flags = MPND_ENDPOINT_LOCAL};
  struct pollfd input = {.events = POLLIN};
  for (int round = 0, ended = 0; !ended; ++round) {
    mpnd_pool pool = use_pool();
    mpnd_endpoint both[2];
    for (int rank = 0; rank < 2; ++rank) check(mpnd_endpoint_open(&local, &both[rank]));
    for (int rank = 0; rank < 2; ++rank) meet(both[rank], both);
    mismatch(both);
    if (round == 0 && (puts("ready") < 0 || fflush(stdout) != 0)) return 1;
    ended = poll(&input, 1, argc > 1 ? 0 : -1) > 0;
    for (int rank = 2; rank-- > 0;) mpnd_endpoint_close(both[rank]);
    check(mpnd_pool_destroy(pool));
  }
  return 0;
}
