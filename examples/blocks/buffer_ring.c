// Stages messages until the ring is full, and reuses the entry whose send completes first.
#include <millpond/buffer_ring.h>
#include <stdio.h>

static int failed(void) {
  fprintf(stderr, "%s\n", mpnd_last_error());
  return 1;
}

int main(void) {
  enum { kEntries = 4, kPayload = 56 };
  const mpnd_ring_attributes attributes = {.size = sizeof attributes, .header_size = 8};
  mpnd_ring ring;
  if (mpnd_ring_create(kEntries, kPayload, &attributes, &ring) < 0) return failed();

  mpnd_ring_entry entry;
  while (mpnd_ring_claim(ring, &entry) == MPND_OK) {
    const int length = snprintf(entry.payload, kPayload, "message %u", entry.index);
    *(uint64_t*)entry.header = length;  // A real sender posts it, with the index as its id.
  }
  puts(mpnd_last_error());  // The ring is full.

  if (mpnd_ring_release(ring, 2) < 0) return failed();
  if (mpnd_ring_claim(ring, &entry) < 0) return failed();
  printf("entry %u is ours again\n", entry.index);
  return mpnd_ring_destroy(ring) < 0 ? failed() : 0;
}
