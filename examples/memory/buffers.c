// Gets a message buffer, uses it, puts it back, and returns its memory to the system.
#include <millpond/buffer.h>
#include <stdio.h>
#include <string.h>

static int failed(void) {
  fprintf(stderr, "%s\n", mpnd_last_error());
  return 1;
}

int main(void) {
  void* buffer;
  size_t capacity;
  if (mpnd_buffer_get(3000, &buffer) < 0) return failed();
  if (mpnd_buffer_capacity(buffer, &capacity) < 0) return failed();
  memset(buffer, 'x', capacity);
  if (mpnd_buffer_put(buffer) < 0) return failed();

  size_t trimmed;
  if (mpnd_buffer_trim(&trimmed) < 0) return failed();
  printf("asked for 3000 bytes and got %zu; trim gave back %zu\n", capacity, trimmed);
  return 0;
}
