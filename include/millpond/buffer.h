/* Message buffers: memory of any size that local peers can map and that a NIC registers once.
 * They come from the process's arena, on the caller's NUMA node. A forked child has none of its
 * parent's, and may get its own. */
#ifndef MILLPOND_BUFFER_H
#define MILLPOND_BUFFER_H

#include <millpond/status.h>

/* Gets at least `size` bytes, not zeroed, or null on failure. A buffer is aligned to 64 bytes, and
 * to a page if `size` is a page or more. Its pages are backed, so touching it raises no signal. */
MPND_API mpnd_status mpnd_buffer_get(size_t size, void** buffer);

/* Any thread may put. A repeated put is MPND_ERR_NOT_HELD, and a pointer that is not the start of a
 * buffer is MPND_ERR_FOREIGN. */
MPND_API mpnd_status mpnd_buffer_put(void* buffer);

/* How many bytes of a held buffer may be used: at least as many as were asked for. */
MPND_API mpnd_status mpnd_buffer_capacity(const void* buffer, size_t* capacity);

/* Gives the memory of free buffers back to the system. `bytes` may be null. */
MPND_API mpnd_status mpnd_buffer_trim(size_t* bytes);

#endif
