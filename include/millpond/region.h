/* Regions: ranges of memory that are counted by reference and registered once with each device.
 * Any thread may make any of these calls. A forked child has none of its parent's handles. */
#ifndef MILLPOND_REGION_H
#define MILLPOND_REGION_H

#include <millpond/status.h>

typedef struct mpnd_region_opaque* mpnd_region;

/* Stands for one thing that memory is registered with, such as a NIC's protection domain. */
typedef struct mpnd_registrar_opaque* mpnd_registrar;

typedef struct mpnd_region_info {
  void* base;
  size_t length;
  int owns_memory;   /* Whether it came from mpnd_region_alloc. */
  size_t references; /* The program's, and one for each use that the library is making of it. */
} mpnd_region_info;

/* Hooks run one at a time, on the thread that causes them. */
typedef struct mpnd_registrar_attributes {
  size_t size; /* sizeof(mpnd_registrar_attributes). */
  void* context;
  /* Required. Nonzero fails the call that ran it, and nothing is cached. That call returns
     MPND_ERR_MEMORY or MPND_ERR_LIMIT if the hook did, and otherwise MPND_ERR_HOOK. */
  int (*register_memory)(void* context, void* base, size_t length, void** registration);
  /* Runs once for each registration, while its memory is still there. */
  void (*deregister_memory)(void* context, void* base, size_t length, void* registration);
} mpnd_registrar_attributes;

/* Makes a region, with one reference, of memory that stays valid until the region is gone. */
MPND_API mpnd_status mpnd_region_wrap(void* base, size_t length, mpnd_region* region);

/* The same for the whole address space, so that offsets are addresses. A peer that it is exposed to
 * can reach all of this process's memory, and kills the process by naming an unmapped address. */
MPND_API mpnd_status mpnd_region_wrap_all(mpnd_region* region);

/* Makes a region, with one reference, of new memory: zeroed, page-aligned, on the caller's NUMA
 * node, and in the arena, where local peers can map it. The memory goes when the region does. */
MPND_API mpnd_status mpnd_region_alloc(size_t length, mpnd_region* region);

MPND_API mpnd_status mpnd_region_query(mpnd_region region, mpnd_region_info* info);

MPND_API mpnd_status mpnd_region_retain(mpnd_region region);

/* The program's last release makes the handle stale. The region is deregistered and gone as soon as
 * no operation is using it. */
MPND_API mpnd_status mpnd_region_release(mpnd_region region);

MPND_API mpnd_status mpnd_registrar_create(const mpnd_registrar_attributes* attributes,
                                           mpnd_registrar* registrar);

/* Deregisters all that is still registered. No other thread may be in a call on the registrar. */
MPND_API mpnd_status mpnd_registrar_destroy(mpnd_registrar registrar);

/* The region's registration. The first call runs the hook; later ones take no lock. */
MPND_API mpnd_status mpnd_region_register(mpnd_region region, mpnd_registrar registrar,
                                          void** registration);

/* The same for the chunk of the arena around `address`, which points into a held message buffer.
 * Buffers that share a chunk share its registration, which lasts until the chunk is trimmed. */
MPND_API mpnd_status mpnd_buffer_register(const void* address, mpnd_registrar registrar,
                                          void** registration);

#endif
