/* Small zeroed records for counts, credits and flags, packed in pages that are registered once. */
#ifndef MILLPOND_DOORBELL_H
#define MILLPOND_DOORBELL_H

#include <millpond/status.h>
#include <stdbool.h>

typedef struct mpnd_doorbells_opaque* mpnd_doorbells;

enum { MPND_DOORBELL_PAGE_SIZE = 4096 /* And alignment, whatever the system's page size is. */ };

typedef struct mpnd_doorbell_page {
  void* start;
  uint64_t cookie; /* Whatever page_added stored here, such as a key or a file offset. */
} mpnd_doorbell_page;

typedef struct mpnd_doorbells_attributes {
  size_t size;        /* sizeof(mpnd_doorbells_attributes). In other fields, 0 means the default. */
  size_t record_size; /* 16, the default, or 64 so that no two records share a cache line. */
  uint32_t max_pages; /* Default 1024; at most 1,048,576. */
  bool hooks_own_pages; /* page_added supplies each page's `start`, and page_removed frees it. */

  /* Hooks run on whichever thread allocates or releases, perhaps on several at once. If page_added
     returns nonzero, the allocation fails and nothing changes. It fails with MPND_ERR_MEMORY or
     MPND_ERR_LIMIT if that was the result, and otherwise with MPND_ERR_HOOK. */
  void* context;
  int (*page_added)(void* context, mpnd_doorbell_page* page);
  void (*page_removed)(void* context, const mpnd_doorbell_page* page);
} mpnd_doorbells_attributes;

MPND_API mpnd_status mpnd_doorbells_create(const mpnd_doorbells_attributes* attributes,
                                           mpnd_doorbells* doorbells);

/* Removes every page, with any records that are still held. */
MPND_API mpnd_status mpnd_doorbells_destroy(mpnd_doorbells doorbells);

/* A zeroed record, aligned to its size. MPND_ERR_LIMIT if that needs more than max_pages. */
MPND_API mpnd_status mpnd_doorbell_alloc(mpnd_doorbells doorbells, void** record);

/* Free a record only once no thread, peer or device can write to it: its page may be removed. A
   record that is already free is MPND_ERR_NOT_HELD, and any other pointer is MPND_ERR_FOREIGN. */
MPND_API mpnd_status mpnd_doorbell_free(mpnd_doorbells doorbells, void* record);

/* The page of a record that the caller holds. */
MPND_API mpnd_status mpnd_doorbell_page_of(mpnd_doorbells doorbells, const void* record,
                                           mpnd_doorbell_page* page);

/* The number of pages in use, the spare included. */
MPND_API mpnd_status mpnd_doorbells_count_pages(mpnd_doorbells doorbells, size_t* pages);

#endif
