/* Uses a pool rightly or wrongly, as its argument says, for a sanitizer or Valgrind to judge. */
#include <millpond/pool.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSize = 64 };
static mpnd_pool pool;

static void check(mpnd_status status) {
  if (status == MPND_OK) return;
  fprintf(stderr, "%s\n", mpnd_last_error());
  exit(1);
}

static char* get(void) {
  void* object = NULL;
  while (mpnd_pool_get(pool, &object) == MPND_ERR_EMPTY) sched_yield();
  return object;
}

static void* take_turns(void* unused) {
  for (int round = 0; round < 200; ++round) {
    check(mpnd_pool_put(pool, memset(get(), round, kSize)));
    sched_yield();
  }
  return unused;
}

static void use_rightly(void) {
  pthread_t other;
  if (pthread_create(&other, NULL, take_turns, NULL) != 0) exit(1);
  take_turns(NULL);
  pthread_join(other, NULL);
  check(mpnd_pool_trim(pool, NULL));
  /* Still reachable at exit, though only through a pooled object. */
  static void** volatile kept;
  kept = (void**)get();
  *kept = malloc(kSize);
}

int main(int argc, char** argv) {
  const char* use = argc > 1 ? argv[1] : "";
  const int right = strcmp(use, "right") == 0;
  const mpnd_pool_attributes attributes = {.size = sizeof attributes, .max_objects = right ? 1 : 0};
  check(mpnd_pool_create(kSize, &attributes, &pool));
  if (right) {
    use_rightly();
    return 0;
  }
  volatile char* object = get();
  if (strcmp(use, "uninitialised") == 0 && object[0] == 1) puts("one");
  if (strcmp(use, "overflow") == 0) object[kSize] = 1;
  check(mpnd_pool_put(pool, (char*)object));
  if (strcmp(use, "after-put") == 0) object[0] = 1;
  return 0;
}
