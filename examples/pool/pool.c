/* Names a pooled request by a handle, as a reply from a peer would. */
#include <millpond/pool.h>
#include <stdio.h>
#include <stdlib.h>

struct request {
  int tag;
};

static void check(mpnd_status status) {
  if (status >= 0) return;
  fprintf(stderr, "%s\n", mpnd_last_error());
  exit(1);
}

int main(void) {
  const mpnd_pool_attributes attributes = {
      .size = sizeof attributes, .purpose = "requests", .max_objects = 1000};
  mpnd_pool pool;
  check(mpnd_pool_create(sizeof(struct request), &attributes, &pool));

  void* object;
  mpnd_handle handle;
  check(mpnd_pool_get(pool, &object));
  ((struct request*)object)->tag = 42;
  check(mpnd_pool_handle(pool, object, &handle));

  check(mpnd_pool_find(pool, handle, &object));
  printf("tag %d\n", ((struct request*)object)->tag);
  check(mpnd_pool_put(pool, object));

  if (mpnd_pool_find(pool, handle, &object) != MPND_ERR_HANDLE) return 1;
  printf("as expected: %s\n", mpnd_last_error());
  check(mpnd_pool_destroy(pool));
  return 0;
}
