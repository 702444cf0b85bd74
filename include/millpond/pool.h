/* Pools of fixed-size objects. Any thread may get and put; neither takes a lock. */
#ifndef MILLPOND_POOL_H
#define MILLPOND_POOL_H

#include <millpond/status.h>

typedef struct mpnd_pool_opaque* mpnd_pool;

/* Names one object from its get to its put, and is never 0. It can cross the wire. */
typedef uint64_t mpnd_handle;

/* The unit by which a pool grows and is trimmed. */
typedef struct mpnd_chunk {
  void* start;        /* The first object. Page-aligned. */
  size_t bytes;       /* A whole number of pages. */
  size_t first_index; /* The first object's index. */
  size_t objects;
  int node;     /* The NUMA node that the chunk is for. */
  void* cookie; /* Whatever chunk_added stored here, such as a registration. */
} mpnd_chunk;

enum {
  /* The CPU must not touch the objects. The pool does not pre-fault them, place them on a node or
     describe them to sanitizers. */
  MPND_POOL_DEVICE_MEMORY = 1,
  /* Threads keep no objects. Each get and put then costs an atomic operation, and a free object is
     at once the next that any thread gets. */
  MPND_POOL_NO_CACHES = 2,
  /* Destroying the pool while objects are held prints no leak report. */
  MPND_POOL_NO_LEAK_REPORT = 4
};

typedef struct mpnd_pool_attributes {
  size_t size;            /* sizeof(mpnd_pool_attributes). In other fields, 0 means the default. */
  const char* purpose;    /* Names the pool in accounts and errors. Copied. */
  size_t alignment;       /* A power of two. Default: the largest, up to 64, to divide the size. */
  size_t max_objects;     /* Below 2^31. Default: what fits in `memory` or 16 GiB, below 2^26. */
  size_t initial_objects; /* Made ready at creation, as by mpnd_pool_prefault. */
  size_t chunk_bytes;     /* A power of two of which each chunk's size and offset are multiples. */
  uint64_t flags;         /* MPND_POOL_* */

  /* A page-aligned address range for the pool to use in place of reserving its own. The pool never
     maps, protects or discards any of it: chunk_added must back each chunk, unless all of the range
     already is, and chunk_removed may give its pages back. */
  void* memory;
  size_t memory_bytes;

  /* Hooks run on whichever thread causes them, perhaps on several at once, and get `context`.
     A hook that returns nonzero fails the call that ran it, and leaves the pool as it was. That
     call returns MPND_ERR_MEMORY or MPND_ERR_LIMIT if the hook did, and otherwise MPND_ERR_HOOK. */
  void* context;
  int (*chunk_added)(void* context, mpnd_chunk* chunk); /* Before any of its objects is used. */
  void (*chunk_removed)(void* context, const mpnd_chunk* chunk); /* By trim or destroy. */
  int (*construct)(void* context, void* object); /* Once an object, when its chunk is added. */
  void (*destruct)(void* context, void* object); /* Once an object, when its chunk is removed. */
  void (*non_empty)(void* context); /* Once, when an object is back after a get has failed. */
} mpnd_pool_attributes;

typedef struct mpnd_object_info {
  mpnd_pool pool;
  void* object; /* Its start. */
  size_t object_size;
  size_t index;
  mpnd_handle handle; /* 0 if the object is free. */
  int node;           /* Its home: the node of its chunk. */
  void* cookie;       /* Its chunk's. */
} mpnd_object_info;

typedef struct mpnd_pool_stats {
  size_t size; /* Set this to sizeof(mpnd_pool_stats). */
  size_t pools;
  size_t max_objects;
  size_t objects;      /* In committed chunks, held or free. */
  size_t held_objects; /* Exact if no thread is getting or putting meanwhile. */
  size_t held_bytes;
  size_t committed_bytes;
  size_t reserved_bytes; /* Address space for objects. */
  size_t metadata_bytes;
} mpnd_pool_stats;

MPND_API mpnd_status mpnd_pool_create(size_t object_size, const mpnd_pool_attributes* attributes,
                                      mpnd_pool* pool);

/* Frees every object, and reports those still held. Other threads may still have caches of the
   pool, but must not be in a call on it. */
MPND_API mpnd_status mpnd_pool_destroy(mpnd_pool pool);

/* MPND_ERR_EMPTY means that the pool is at its maximum and every object is held. */
MPND_API mpnd_status mpnd_pool_get(mpnd_pool pool, void** object);

/* Any thread may put. A repeated put is MPND_ERR_NOT_HELD, and a pointer that is not the start of
   one of the pool's objects is MPND_ERR_FOREIGN. */
MPND_API mpnd_status mpnd_pool_put(mpnd_pool pool, void* object);

/* Puts an object back into whichever pool it came from. */
MPND_API mpnd_status mpnd_object_put(void* object);

/* Gets all `count` objects, or none. */
MPND_API mpnd_status mpnd_pool_get_bulk(mpnd_pool pool, size_t count, void** objects);

/* Puts every object that can be put. If any cannot, the error is the last of those. */
MPND_API mpnd_status mpnd_pool_put_bulk(mpnd_pool pool, size_t count, void* const* objects);

/* The handle of a held object. */
MPND_API mpnd_status mpnd_pool_handle(mpnd_pool pool, const void* object, mpnd_handle* handle);

/* The object that `handle` names. If the handle is stale or invented: null, and MPND_ERR_HANDLE.
   No look-up keeps another thread from putting the object. */
MPND_API mpnd_status mpnd_pool_find(mpnd_pool pool, mpnd_handle handle, void** object);

/* The held object at `index`. Otherwise null, and MPND_ERR_NOT_HELD or MPND_ERR_RANGE. */
MPND_API mpnd_status mpnd_pool_at(mpnd_pool pool, size_t index, void** object);

/* Describes the object, of any pool, that `address` points at or into. */
MPND_API mpnd_status mpnd_object_describe(const void* address, mpnd_object_info* info);

/* Adds chunks with room for `objects` more, or up to the maximum, on the caller's node, and faults
   their pages in. Threads that call this at once work in parallel. */
MPND_API mpnd_status mpnd_pool_prefault(mpnd_pool pool, size_t objects);

/* Gives back every chunk whose objects are all free. `bytes` may be null. */
MPND_API mpnd_status mpnd_pool_trim(mpnd_pool pool, size_t* bytes);

/* Walks the pool's metadata, so its cost grows with the pool. */
MPND_API mpnd_status mpnd_pool_get_stats(mpnd_pool pool, mpnd_pool_stats* stats);

/* The sum over the live pools of one purpose, or over all pools if `purpose` is null. */
MPND_API mpnd_status mpnd_purpose_get_stats(const char* purpose, mpnd_pool_stats* stats);

/* Moves the calling thread's caches, of every pool, to the node on which it runs now. Without this
   call, each cache moves at its next refill. */
MPND_API mpnd_status mpnd_thread_bind(void);

/* Returns the objects that the calling thread has cached, of every pool, to their depots. */
MPND_API mpnd_status mpnd_thread_flush(void);

/* mpnd_pool_get and mpnd_pool_put are also macros, which inline their fast paths and evaluate each
   argument once. Define MPND_NO_INLINE to have plain calls. */
#include <millpond/pool_inline.h>

#endif
