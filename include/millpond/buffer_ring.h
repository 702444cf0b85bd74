/* Equal staging buffers in one registered area, claimed in rotation and released in any order. */
#ifndef MILLPOND_BUFFER_RING_H
#define MILLPOND_BUFFER_RING_H

#include <millpond/status.h>
#include <stdbool.h>

typedef struct mpnd_ring_opaque* mpnd_ring;

typedef struct mpnd_ring_area {
  void* start;
  size_t bytes;
  size_t stride; /* From one entry to the next: a whole number of cache lines. */
  uint32_t entries;
  void* cookie; /* Whatever area_added stored here, such as a registration. */
} mpnd_ring_area;

typedef struct mpnd_ring_attributes {
  size_t size;        /* sizeof(mpnd_ring_attributes). In other fields, 0 means the default. */
  size_t prefix_size; /* Left to the device, as libfabric's FI_MSG_PREFIX asks. */
  size_t header_size;
  bool single_owner; /* One thread at a time uses it, so it needs no atomic instruction. */

  /* Memory for the ring to use in place of its own, aligned to 64 bytes. The ring never reads or
     writes its area, which may therefore be a device's, or shared with a peer. */
  void* memory;
  size_t memory_bytes;

  /* If area_added returns nonzero, creation fails: with MPND_ERR_MEMORY or MPND_ERR_LIMIT if that
     was the result, and otherwise with MPND_ERR_HOOK. */
  void* context;
  int (*area_added)(void* context, mpnd_ring_area* area);          /* Once, at creation. */
  void (*area_removed)(void* context, const mpnd_ring_area* area); /* Once, at destruction. */
} mpnd_ring_attributes;

/* The prefix starts on a cache line. The header and the payload follow it with no gap. */
typedef struct mpnd_ring_entry {
  void* prefix;
  void* header;
  void* payload;
  uint32_t index;
} mpnd_ring_entry;

/* A ring has 1 to 16,777,216 entries. */
MPND_API mpnd_status mpnd_ring_create(uint32_t entries, size_t payload_size,
                                      const mpnd_ring_attributes* attributes, mpnd_ring* ring);

/* Entries that are still claimed go with the ring. */
MPND_API mpnd_status mpnd_ring_destroy(mpnd_ring ring);

/* Claims the next free entry. MPND_ERR_RETRY, at once, if every entry is claimed. */
MPND_API mpnd_status mpnd_ring_claim(mpnd_ring ring, mpnd_ring_entry* entry);

/* Any thread may release. MPND_ERR_NOT_HELD if the entry is not claimed. */
MPND_API mpnd_status mpnd_ring_release(mpnd_ring ring, uint32_t index);

/* The entry at `index`, claimed or not. */
MPND_API mpnd_status mpnd_ring_at(mpnd_ring ring, uint32_t index, mpnd_ring_entry* entry);

MPND_API mpnd_status mpnd_ring_query(mpnd_ring ring, mpnd_ring_area* area);

#endif
